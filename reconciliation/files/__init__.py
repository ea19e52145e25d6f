"""Readers of the night's files. Each takes all of a file, or raises `FileError`."""
