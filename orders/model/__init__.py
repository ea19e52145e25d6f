"""Orders, their states, the commands that change them, and an account in memory. It imports no Django."""
