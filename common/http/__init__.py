"""The HTTP edge: Kite's envelope, and the hot routes that stand in front of Django."""
