"""Collects a backtest's record from the broker, one closed day at a time."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import date
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from common.clock import SECOND_US, midnight_us
from common.db import aio
from common.money import PAISE_PER_RUPEE
from ledger.charges.calculation import order_charges
from ledger.charges.rates import segment_of
from ledger.charges.selectors import Schedule, plans_of
from marketdata.candles import selectors as candles
from marketdata.master.selectors import facts_of
from marketdata.models import Instrument
from marketdata.selectors import contracts_named, stored_calendar
from marketdata.venues import price_scale
from orders import models, selectors
from orders.model.records import Order
from risk.vocabulary import Product, Side
from sandbox.backtest import RunError
from sandbox.backtest.accounting import apportion
from sandbox.backtest.records import BENCHMARK, ClosedDay, Fill, Incident, Prices, Run
from sandbox.backtest.timeline import end_us
from settlement.figures import BilledTrade, TradeOrigin
from settlement.selectors import history

MAX_TEXT_LENGTH = 300


class Recorder:
    def __init__(self, client_id: str, run: Run, observe: Callable[[str, str], Awaitable[Any]]) -> None:
        self.run = run
        self._client_id, self._observe = client_id, observe
        self._peak_margin_paise = 0
        self._refusals: dict[tuple[str, str], Incident] = {}  # today's
        self._names: dict[str, str] = {}  # by security: the listing in which it was first traded
        self._held = Counter[str]()

    def note_refusal(self, now_us: int, route: str, form: bytes, reply: bytes) -> None:
        """Records a request that got an error, and so left no order behind."""
        fields = dict(parse_qsl(form.decode(errors="replace")))
        terms = (fields.get(name, "") for name in ("transaction_type", "quantity", "tradingsymbol"))
        subject = " ".join([route, *filter(None, terms)])[:MAX_TEXT_LENGTH]
        try:
            message = str(msgspec.json.decode(reply, type=dict[str, Any]).get("message", ""))
        except msgspec.DecodeError:
            message = "The reply was an error page."
        new = Incident(now_us // SECOND_US, "Refused", subject, message, times=0)
        self._refusals.setdefault((subject, message), new).times += 1

    async def sample_margin(self) -> None:
        used = (await self._observe("GET", "/user/margins/equity"))["utilised"]
        rupees = used["span"] + used["exposure"] + max(used["option_premium"], 0) + max(used["delivery"], 0)
        self._peak_margin_paise = max(self._peak_margin_paise, round(rupees * PAISE_PER_RUPEE))

    async def close_day(self, day: date, recorded: Collection[str]) -> None:
        """`recorded` names the instruments whose prices that day came from a recording."""
        await aio.in_thread(self._close_day, day, recorded)

    def _close_day(self, day: date, recorded: Collection[str]) -> None:
        billed = next(history(self._client_id, day, since=day), None)
        trades, charges_paise = (billed.trades, billed.charges_paise + billed.fees_paise) if billed else ([], 0)
        _check_billed(self._client_id, day, trades)
        orders = {order.order_id: order for order in selectors.orders_with_ids({each.order_id for each in trades})}
        shares = apportion(charges_paise, _charge_weights(self._client_id, day, trades))
        fills = [
            self._fill(day, each, orders.get(each.order_id), share) for each, share in zip(trades, shares, strict=True)
        ]
        self.run.fills += sorted(fills, key=lambda fill: fill.time_s)

        for name in sorted({BENCHMARK, *(fill.instrument for fill in fills), *self._held}):
            self._add_prices(name, day, name in recorded)
        for fill in fills:
            self._held[fill.instrument] += fill.quantity
        self._held = Counter({name: quantity for name, quantity in self._held.items() if quantity})

        since_us = (self.run.days[-1].end_s + 1) * SECOND_US if self.run.days else 0
        incidents = [*self._refusals.values(), *_incidents(self._client_id, since_us, day)]
        self.run.incidents += sorted(incidents, key=lambda incident: incident.time_s)
        is_counted, end_s = stored_calendar().is_trading_day(day), end_us(day) // SECOND_US
        self.run.days.append(ClosedDay(day, end_s, is_counted, charges_paise, self._peak_margin_paise))
        self._refusals, self._peak_margin_paise = {}, 0

    def _fill(self, day: date, trade: BilledTrade, order: Order | None, charges_paise: int) -> Fill:
        return Fill(
            (trade.traded_us or end_us(day)) // SECOND_US,
            self._names.setdefault(trade.security, f"{trade.exchange}:{trade.symbol}"),
            trade.signed_quantity,
            trade.price / price_scale(trade.token),
            trade.proceeds_paise,
            order.tag if order else "",
            trade.origin is TradeOrigin.MARKET,
            charges_paise,
            _slippage_paise(trade, order) if order else None,
            trade.product is Product.MIS,
            trade.origin in (TradeOrigin.DELIVERY, TradeOrigin.DEVOLVEMENT),
        )

    def _add_prices(self, name: str, day: date, is_recorded: bool) -> None:
        exchange, _, symbol = name.partition(":")
        instrument = Instrument.objects.get(exchange=exchange, symbol=symbol)
        prices, scale = self.run.prices.setdefault(name, Prices(instrument.multiplier)), price_scale(instrument.token)
        bars = candles.bars(instrument, 1, midnight_us(day) // SECOND_US, end_us(day) // SECOND_US)
        prices.closes += [(bar.start_s + 59, bar.close / scale) for bar in bars]
        prices.recorded_days += is_recorded
        prices.modelled_days += not is_recorded


def _check_billed(client_id: str, day: date, billed: Sequence[BilledTrade]) -> None:
    made = len(selectors.trades_on(client_id, day))
    if (count := sum(each.origin is TradeOrigin.MARKET for each in billed)) != made:
        raise RunError(f"The broker's end of day on {day} billed {count} of {made} trades, so there is no report.")


def _slippage_paise(trade: BilledTrade, order: Order) -> int | None:
    """Returns what the fill cost beyond a stop's trigger, or beyond the last price when the order was sent."""
    is_buy = order.side is Side.BUY
    is_marketable = 0 < order.quote_ask <= order.price if is_buy else order.price <= order.quote_bid
    expected = order.trigger or (order.quote_last if order.protection_bp or is_marketable else 0)
    return (trade.price - expected) * -trade.proceeds_paise // trade.price if expected and trade.price else None


def _charge_weights(client_id: str, day: date, trades: Sequence[BilledTrade]) -> list[Decimal]:
    """A note gives only totals. Each order's part of them is in proportion to what the calculator says of it."""
    values = Counter[int]()
    for trade in trades:
        values[trade.order_id] += trade.value_paise
    contracts = contracts_named({(trade.exchange, trade.symbol) for trade in trades})
    schedule = Schedule(contracts.values(), day, facts_of(contracts.values(), day))
    plan = plans_of([client_id], day)[client_id]

    def weight(trade: BilledTrade) -> Decimal:
        contract, value_paise = contracts[trade.exchange, trade.symbol], values[trade.order_id]
        levies = schedule.levies(contract, segment_of(contract, is_intraday=trade.product is Product.MIS))
        if not (trade.order_id and levies and value_paise):
            return Decimal(0)
        charges = order_charges(levies, plan, is_buy=trade.side is Side.BUY, value_paise=value_paise)
        return charges.total * trade.value_paise / value_paise

    return [*map(weight, trades)]


def _incidents(client_id: str, since_us: int, day: date) -> list[Incident]:
    """Returns the rejections, square-offs, orders ended by others and margin calls, from a time to a day's end."""
    span_us = since_us, end_us(day) + SECOND_US - 1
    changed = models.Order.objects.filter(client_id=client_id, updated_us__range=span_us)
    found = []
    for order in selectors.records(Order, changed.order_by("order_id")):
        subject = f"{order.side} {order.quantity} {order.symbol} {order.product}"
        if order.is_square_off:
            filled = f"{order.filled_quantity} of {order.quantity} filled. {order.message}".strip()
            found.append(Incident(order.placed_us // SECOND_US, "Square-off", subject, filled))
        elif order.status == "REJECTED":
            found.append(Incident(order.updated_us // SECOND_US, "Rejected", subject, order.message))
        elif order.status == "CANCELLED" and order.code:
            found.append(Incident(order.updated_us // SECOND_US, "Cancelled", subject, order.message))
    for notice in models.Notice.objects.filter(client_id=client_id, at_us__range=span_us).order_by("at_us", "code"):
        found.append(Incident(notice.at_us // SECOND_US, "Notice", notice.code, notice.message))
    return found
