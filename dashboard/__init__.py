"""The client's web terminal."""
