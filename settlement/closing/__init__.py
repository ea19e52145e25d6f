"""Closes a client's day. Only `loading` and `batch` use the database, and the other modules are pure."""
