"""Runs inside the user's program, and changes where its requests go and what time it sees.

It must load in any environment, so it uses only the standard library of Python 3.8, and relative imports.
"""
