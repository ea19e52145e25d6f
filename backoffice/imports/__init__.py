"""Importing a book of clients from another system."""
