"""Clients' watchlists."""
