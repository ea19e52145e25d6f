"""The matching engine: a state machine with no clock, no randomness and no I/O."""
