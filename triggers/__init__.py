"""GTTs and alerts, and the process that fires them."""
