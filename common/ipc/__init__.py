"""Typed messages between the broker's processes, over Unix sockets or TLS. It imports no Django."""
