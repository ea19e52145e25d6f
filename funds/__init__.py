"""Money coming in from a client's bank, and going back to it."""
