"""The end of the day: contract notes, settlement, corporate actions, reports and the archive."""
