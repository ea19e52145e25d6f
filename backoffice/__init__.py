"""The end of day's steps, reports, the audit archive, and opening or importing clients' accounts."""
