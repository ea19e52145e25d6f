"""The FIX gateway: carries the RMS's requests to the exchange and its reports back. It keeps nothing on disk."""
