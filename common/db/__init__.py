"""Postgres helpers: Django's backend with failover, access from an event loop, locks and leader election."""
