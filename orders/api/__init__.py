"""The hot routes for orders and portfolios."""
