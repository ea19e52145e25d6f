"""Closing a client's day: billing, contract notes, expiry, delivery, corporate actions and amended trades."""
