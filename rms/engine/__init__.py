"""The rules of the RMS: plain Python with no I/O, no ORM and no clock of its own."""
