"""What the broker's staff use."""
