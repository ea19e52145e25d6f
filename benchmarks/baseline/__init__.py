"""The best stock Django design: DRF and the ORM, under gunicorn. An order is one transaction with a row lock.

It is given every advantage. It sends nothing to an exchange, publishes nothing, has no middleware and keeps its
database connections open.
"""
