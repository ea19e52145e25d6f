"""Margin, in whole numbers and in memory. `account.Margins` is the way in."""
