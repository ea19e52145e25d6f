"""Readers of the exchanges' files. Each takes a path, the date for an undated file, and a way to report progress."""
