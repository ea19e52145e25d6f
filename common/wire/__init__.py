"""What crosses between processes. No Django here: the exchange and the RMS core import it."""
