"""Closing a client's day. All is plain functions, but for `loading` and `books`, which read and write."""
