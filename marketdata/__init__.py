"""Instruments, the feed handler, quotes and the ticker."""
