"""Closes a client's day. Only `loading` and `batch_close` use the database, and the other modules are pure."""
