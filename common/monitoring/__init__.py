"""Each process's metrics, health checks and logs."""
