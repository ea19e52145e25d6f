"""The double-entry books of cash and securities."""
