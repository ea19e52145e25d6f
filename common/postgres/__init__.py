"""Django's Postgres backend, for a Postgres that may vanish, and be replaced by its synchronous standby."""
