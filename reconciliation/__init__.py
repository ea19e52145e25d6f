"""Comparisons between our records and the exchange's."""
