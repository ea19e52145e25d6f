"""The risk desk's pages: client search, live losses, dealing, limits and blocks."""
