"""Clients, their logins, API apps and tokens."""
