"""The security master, the calendar, the feed handler, quotes and candles."""
