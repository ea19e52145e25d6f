"""Compares our records with the exchange's, the depository's and the bank's, and raises breaks where they differ."""
