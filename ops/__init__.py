"""Running the broker: the `watch` process, incidents, the checks before start-up, and systemd units."""
