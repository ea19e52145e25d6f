"""Margin rates, and an account's money and positions in memory. What the RMS core imports from here uses no Django."""
