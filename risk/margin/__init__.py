"""Computes margin in memory, in whole numbers. Start from `account.Margins`."""
