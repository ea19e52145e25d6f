"""The exchange's exception."""


class ExchangeError(Exception):
    """Something the exchange cannot or will not do. The message is one sentence for the user."""
