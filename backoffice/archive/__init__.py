"""Each day's audit records, sealed and kept for eight years."""
