"""Kite Connect's charges calculator."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.logins import Login
from common.errors import InputError
from common.http import envelope
from common.money import PAISE_PER_RUPEE
from ledger.charges.calculation import order_charges
from ledger.charges.kite_format import charges_json
from ledger.charges.rates import segment_of
from ledger.charges.selectors import Schedule, plans_of
from marketdata.selectors import contracts_named
from marketdata.venues import is_index

MAX_ORDERS = 200
MAX_QUANTITY = 100_000_000
MAX_PRICE = 10_000_000
INTRADAY_PRODUCTS = ("MIS", "CO")

Item = TypeVar("Item")
Word = Annotated[str, msgspec.Meta(min_length=1, max_length=64)]


class ExecutedOrder(msgspec.Struct):
    exchange: Word
    tradingsymbol: Word
    transaction_type: Literal["BUY", "SELL"]
    product: Literal["CNC", "MIS", "NRML", "MTF", "CO"]
    quantity: Annotated[int, msgspec.Meta(gt=0, le=MAX_QUANTITY)]
    average_price: Decimal
    variety: Word = "regular"
    order_type: Word = "MARKET"


def read_body(request: Request) -> bytes:
    body: bytes = request.stream.read(envelope.MAX_BODY_BYTES + 1) if request.stream else b""
    if len(body) > envelope.MAX_BODY_BYTES:
        raise envelope.body_too_large()
    return body


def read_orders(request: Request, item: type[Item]) -> list[Item]:
    """A calculator's body: a JSON array, whatever the content type says."""
    body = read_body(request)
    try:
        orders: list[Item] = msgspec.json.decode(body, type=list[item], strict=False)  # type: ignore[valid-type]
    except msgspec.ValidationError as error:
        raise InputError(
            "MISSING_FIELD" if "missing required" in str(error) else "INVALID_FIELD", f"{error}."
        ) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InputError("INVALID_JSON", "The body must be a JSON array of orders.") from None
    if len(orders) > MAX_ORDERS:
        raise InputError("TOO_MANY_ORDERS", f"The array has {len(orders)} orders, and the most is {MAX_ORDERS}.")
    return orders


class OrderChargesView(APIView):
    def post(self, request: Request, trading_date: Callable[[], date]) -> Response:
        orders, client_id = read_orders(request, ExecutedOrder), cast(Login, request.auth).client_id
        today = trading_date()
        contracts = contracts_named([(order.exchange, order.tradingsymbol) for order in orders])
        schedule, plan = Schedule(contracts.values(), today), plans_of([client_id], today)[client_id]
        replies: list[dict[str, Any]] = []
        for index, order in enumerate(orders):
            name, price = f"`tradingsymbol` {order.tradingsymbol}", order.average_price
            if not (price.is_finite() and 0 < price <= MAX_PRICE):
                raise InputError("INVALID_FIELD", f"`$[{index}].average_price` must be above 0, up to {MAX_PRICE:,}.")
            contract = contracts.get((order.exchange, order.tradingsymbol))
            if contract is None:
                raise InputError("UNKNOWN_INSTRUMENT", f"{name} is not listed on {order.exchange}.")
            if is_index(contract.token):
                raise InputError("NOT_TRADABLE", f"{name} cannot be traded.")
            segment = segment_of(contract, is_intraday=order.product in INTRADAY_PRODUCTS)
            levies = schedule.levies(contract, segment)
            if levies is None or segment not in plan.brokerage:
                raise InputError("NO_RATES", f"{name} has no charge rates for {today}.")
            value = price * order.quantity * contract.multiplier * PAISE_PER_RUPEE
            charges = order_charges(levies, plan, is_buy=order.transaction_type == "BUY", value_paise=value)
            echo = msgspec.structs.asdict(order)
            del echo["average_price"]
            replies.append(echo | {"price": float(price), "charges": charges_json(charges, segment)})
        return Response(replies)
