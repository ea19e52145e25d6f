"""Kite's WebSocket ticker: prices in binary frames, and each account's messages as text."""
