"""Margin, in whole numbers and in memory. `account.Margins` is the way in."""

from risk.margin.flat import OPTION_TYPES, blocked_paise

__all__ = ["OPTION_TYPES", "blocked_paise"]
