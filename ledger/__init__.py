"""Double-entry books of cash and securities. Django stays out of this file: the RMS core imports `balances`."""
