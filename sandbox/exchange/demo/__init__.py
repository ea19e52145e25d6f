"""The market that the exchange makes up: its instruments, their prices and the traders in them."""
