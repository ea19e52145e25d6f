"""The risk management system: the one process that checks, blocks and records an account's orders."""
