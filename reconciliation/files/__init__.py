"""Parsers for the end-of-day files. Each accepts a whole file, or raises `FileError`."""
