"""The ticker's Prometheus metrics."""

from prometheus_client import Counter, Gauge

SOCKETS = Gauge("kite_sockets", "Sockets open")
REFUSALS = Counter("kite_socket_refusals", "Handshakes refused")
SLOW_READER_CLOSES = Counter("kite_slow_reader_closes", "Sockets closed for falling behind")
PACKETS = Counter("kite_packets", "Price packets sent")
PRICE_AGE = Gauge("kite_price_age_seconds", "From the feed handler to the end of a flush: the worst of the last few")
