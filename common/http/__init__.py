"""The HTTP layer: Kite's reply envelope, and the hot routes that are served ahead of Django."""
