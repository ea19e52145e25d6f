"""API apps' rate limits. It imports no Django, because the RMS enforces the order limits."""

import msgspec

# The retail algo rule: a faster app needs an algo id from the exchange.
MAX_UNREGISTERED_PER_S = 10
# What the exchange is told of an order from an app with no algo id, and of an order that is not from an app.
GENERIC_ALGO_ID, NO_ALGO_ID = "99999", "0"


class OrderLimits(msgspec.Struct, frozen=True, array_like=True, gc=False):
    per_second: int
    burst: int
    per_minute: int
    per_day: int


class ReadLimits(msgspec.Struct, frozen=True, gc=False):
    """Requests a second."""

    quotes: int
    historical: int
    others: int


KITE_ORDERS = OrderLimits(per_second=10, burst=10, per_minute=400, per_day=5000)
KITE_READS = ReadLimits(quotes=1, historical=3, others=10)

# The keys are the names of `App` fields.
KITE_LIMITS = {
    "orders_per_second": KITE_ORDERS.per_second,
    "order_burst": KITE_ORDERS.burst,
    "orders_per_minute": KITE_ORDERS.per_minute,
    "orders_per_day": KITE_ORDERS.per_day,
    "quotes_per_second": KITE_READS.quotes,
    "historical_per_second": KITE_READS.historical,
    "others_per_second": KITE_READS.others,
}
SANDBOX_LIMITS = KITE_LIMITS | {
    "order_burst": 20,
    "quotes_per_second": 10_000,
    "historical_per_second": 10_000,
    "others_per_second": 10_000,
}
LOAD_LIMITS = SANDBOX_LIMITS | {"orders_per_minute": 10**6, "orders_per_day": 10**6, "others_per_second": 10**6}

TERMINAL_ORDERS = OrderLimits(per_second=10, burst=20, per_minute=400, per_day=5000)
TERMINAL_READS = ReadLimits(quotes=50, historical=50, others=200)
