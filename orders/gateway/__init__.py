"""The FIX gateway: carries instructions to the exchange and its reports back. It keeps nothing on disk."""
