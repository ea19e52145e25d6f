"""An account's money and positions in memory, and the checks on them. No Django, no I/O."""
