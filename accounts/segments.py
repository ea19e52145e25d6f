"""The exchanges and segments that a client can be enabled for."""

VENUES = ("NSE", "BSE", "NFO", "BFO", "CDS", "MCX")
