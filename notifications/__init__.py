"""What a client is told, on the socket and by e-mail."""
