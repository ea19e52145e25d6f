"""Postgres: Django's backend with failover, access from an event loop, locks, and one owner at a time."""
