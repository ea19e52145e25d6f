"""Candles, built from every trade."""
