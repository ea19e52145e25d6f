"""The best stock Django design for placing an order: DRF, one ORM transaction with a row lock, under gunicorn.

It is given every advantage. It sends nothing to an exchange, publishes nothing, has no middleware and keeps its
database connections open.
"""
