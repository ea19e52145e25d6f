"""Kite Connect's margin calculators. They try orders on a copy of the account, with the RMS's own engine and rates."""

from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec.structs import astuple
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from common.errors import InputError
from common.money import PAISE_PER_RUPEE
from common.venues import is_index, price_scale
from ledger.charges.calculation import Charges, order_charges
from ledger.charges.kite_format import charges_json
from ledger.charges.rates import Segment
from ledger.charges.selectors import plans_of
from marketdata.selectors import contracts_named
from orders import selectors
from orders.api.accounts import quotes_if_any
from orders.rms.core.varieties import stop_range
from orders.views import reader
from risk.api import MAX_PRICE, MAX_QUANTITY, Word, read_orders
from risk.funds.api import client_of
from risk.margin.account import Margins
from risk.margin.breakdown import Breakdown
from risk.margin.terms import Terms
from risk.prices import within_loaded_band
from risk.selectors import terms_or_unrated
from risk.terms import Product, Side, products_on

MAX_INSTRUMENTS = 500


class Asked(msgspec.Struct):
    exchange: Word
    tradingsymbol: Word
    transaction_type: Side
    product: Literal["CNC", "MIS", "NRML", "MTF", "CO"]
    quantity: Annotated[int, msgspec.Meta(gt=0, le=MAX_QUANTITY)]
    order_type: Literal["MARKET", "LIMIT", "SL", "SL-M"] = "MARKET"
    price: Decimal | None = None
    trigger_price: Decimal | None = None


class Trial(NamedTuple):
    terms: Terms
    product: Product
    side: Side
    quantity: int
    price: int
    charges: Charges
    segment: Segment


class OrderMarginsView(APIView):
    def post(self, request: Request) -> Response:
        """Each order by itself, on top of the account's positions and open orders."""
        margins, trials = _read(request)
        return Response([_row(trial, _needs(margins, trial), request) for trial in trials])


class BasketMarginsView(APIView):
    def post(self, request: Request) -> Response:
        """`initial` is for placing the orders one by one, and `final` for when they have all filled."""
        margins, trials = _read(request)
        if request.query_params.get("consider_positions", "true").lower() in ("false", "0"):
            margins = Margins()
        needs = [_needs(margins, trial) for trial in trials]
        before = margins.breakdown()
        for trial in trials:
            margins.book(trial.terms, trial.product, trial.side, trial.quantity, trial.price)
        charges = Charges.sum(trial.charges.as_quoted() for trial in trials)
        return Response(
            {
                "initial": _row(None, Breakdown(*map(sum, zip(*map(astuple, needs), strict=True))), request),
                "final": _row(None, _increase(before, margins.breakdown()), request),
                "orders": [_row(trial, parts, request) for trial, parts in zip(trials, needs, strict=True)],
                "charges": charges_json(charges, trials[0].segment if trials else Segment.DELIVERY),
            }
        )


class TriggerRangeView(APIView):
    def get(self, request: Request, side: str) -> Response:
        """The stops that a cover order on that side may have now. An instrument with no price is left out."""
        if side.upper() not in Side.__members__:
            raise InputError("INVALID_FIELD", "`transaction_type` must be buy or sell.")
        names = request.query_params.getlist("i")
        if not 0 < len(names) <= MAX_INSTRUMENTS:
            raise InputError("INVALID_FIELD", f"`i` must name 1 to {MAX_INSTRUMENTS} instruments, as in i=NSE:INFY.")
        pairs = [name.partition(":")[::2] for name in names if name.isprintable()]
        tradable = [each for each in contracts_named(pairs).values() if not is_index(each.token)]
        quotes, ranges = quotes_if_any([each.token for each in tradable]), {}
        for name, terms in terms_or_unrated(tradable, selectors.trading_date()).items():
            token = terms.contract.token
            if (quote := within_loaded_band(terms, quotes.get(token))) and quote.last_price:
                lower, upper = (
                    each / price_scale(token) for each in stop_range(terms.contract, Side(side.upper()), quote)
                )
                ranges[":".join(name)] = {"instrument_token": token, "lower": lower, "upper": upper}
        return Response(ranges)


def _read(request: Request) -> tuple[Margins, list[Trial]]:
    orders, client_id = read_orders(request, Asked), client_of(request)
    generation = reader.generation_blocking(client_id)
    with selectors.snapshot():
        account, today = reader.rebuild(client_id, generation).account, selectors.trading_date()
        contracts = contracts_named([(order.exchange, order.tradingsymbol) for order in orders])
        found, plan = reader.terms_of(contracts, today, generation), plans_of([client_id], today)[client_id]
    quotes, trials = quotes_if_any({contract.token for contract in contracts.values()}), []
    for index, order in enumerate(orders):
        name, listing = f"`tradingsymbol` {order.tradingsymbol}", (order.exchange, order.tradingsymbol)
        if listing not in contracts:
            raise InputError("UNKNOWN_INSTRUMENT", f"{name} is not listed on {order.exchange}.")
        terms = found[listing]
        token, product = terms.contract.token, Product.MIS if order.product == "CO" else Product(order.product)
        if is_index(token):
            raise InputError("NOT_TRADABLE", f"{name} cannot be traded.")
        if product not in (allowed := products_on(order.exchange)):
            raise InputError("INVALID_FIELD", f"`$[{index}].product` must be {' or '.join(allowed)}.")
        if (levies := terms.levies(product)) is None or levies.segment not in plan.brokerage:
            raise InputError("NO_RATES", terms.refusal or f"{name} has no charge rates for {today}.")
        # A cover order's `trigger_price` is its stop, which needs no margin of its own.
        prices = {"MARKET": None, "SL-M": order.trigger_price, "SL": order.price or order.trigger_price}
        rupees = prices.get(order.order_type, order.price) or Decimal(0)
        if not (rupees.is_finite() and 0 <= rupees <= MAX_PRICE):
            raise InputError("INVALID_FIELD", f"`$[{index}].price` must be from 0 to {MAX_PRICE:,}.")
        price = round(rupees * price_scale(token)) or (quotes[token].last_price if token in quotes else 0)
        if not price:
            raise InputError("NO_PRICE", f"{name} has no last price. Give a LIMIT order and its `price`.")
        side, value = order.transaction_type, order.quantity * price * terms.point_paise
        charges = order_charges(levies, plan, is_buy=side is Side.BUY, value_paise=value)
        trials.append(Trial(terms, product, side, order.quantity, price, charges, levies.segment))
    return account.portfolio.margins, trials


def _needs(margins: Margins, trial: Trial) -> Breakdown:
    terms, product, side, quantity, price, *_ = trial
    before = margins.breakdown()
    # With less than nothing to spare, only a true exit is held.
    is_exit = margins.try_hold(terms, product, side, quantity, price, -1) is None
    if not is_exit:
        margins.hold(terms, product, side, quantity, price)
    needs = Breakdown() if is_exit else _increase(before, margins.breakdown())
    margins.hold(terms, product, side, -quantity, price)
    return needs


def _increase(before: Breakdown, after: Breakdown) -> Breakdown:
    return Breakdown(*(new - old for old, new in zip(astuple(before), astuple(after), strict=True)))


def _row(trial: Trial | None, parts: Breakdown, request: Request) -> dict[str, Any]:
    """With no order, a basket's totals."""
    exchange, symbol = trial.terms.name if trial else ("", "")
    kind = "commodity" if exchange == "MCX" else exchange and "equity"
    row = {"type": kind, "tradingsymbol": symbol, "exchange": exchange, "total": parts.total / PAISE_PER_RUPEE}
    if request.query_params.get("mode") == "compact":
        return row
    amounts = {
        "span": parts.span,
        "exposure": parts.exposure,
        "option_premium": parts.option_premium,
        "additional": parts.additional,
        "var": parts.var + parts.delivery,
        "bo": 0,
        "cash": 0,
    }
    value = trial.quantity * trial.price * trial.terms.point_paise if trial else 0
    return {
        **row,
        **{name: paise / PAISE_PER_RUPEE for name, paise in amounts.items()},
        "pnl": {"realised": 0, "unrealised": 0},
        "leverage": round(value / parts.var, 2) if parts.var > 0 else int(trial is not None),
        "charges": charges_json(trial.charges, trial.segment) if trial else charges_json(Charges(), Segment.DELIVERY),
    }
