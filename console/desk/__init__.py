"""The risk desk: finding a client, watching losses, and the operations that steer the RMS."""
