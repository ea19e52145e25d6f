"""Saved baskets of orders."""
