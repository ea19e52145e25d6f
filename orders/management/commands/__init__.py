"""Management commands for risk controls."""
