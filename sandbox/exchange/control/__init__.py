"""The control API: HTTP and JSON on loopback."""
