"""The staff console, built on the Django admin."""
