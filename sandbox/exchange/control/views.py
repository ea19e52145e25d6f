"""The controls that only read."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from common.clock import timestamp_text
from common.money import decimal_text
from marketdata.venue_records import AuctionRecord, OrderRecord, TradeRecord, VenueChanges, VenueRecords
from marketdata.venues import VENUES, is_index, price_scale
from orders.gateway.fix import OrdStatus, Side
from sandbox.exchange.books import describe_book
from sandbox.exchange.clearing import files, position_limits, rates, span
from sandbox.exchange.control import arguments
from sandbox.exchange.core import buy_in, pauses
from sandbox.exchange.core.prices import previous_close
from sandbox.exchange.core.state import PHASES, WHOLE_MARKET, WORKING, Fill, Order, State
from sandbox.exchange.demo.pricing import security
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.service import Exchange

# Pages are small because matching stops while one is built.
PAGE = 1000

_INSTRUMENT_COLUMNS = (
    "instrument_token,exchange_token,tradingsymbol,name,last_price,expiry,strike,tick_size,lot_size,"
    "instrument_type,segment,exchange"
)
_SIDES: dict[str, Any] = {Side.BUY: "BUY", Side.SELL: "SELL"}
_STATUSES: dict[str, Any] = {
    OrdStatus.NEW: "OPEN",
    OrdStatus.PARTIALLY_FILLED: "OPEN",
    OrdStatus.FILLED: "COMPLETE",
    OrdStatus.CANCELED: "CANCELLED",
    OrdStatus.EXPIRED: "CANCELLED",
    OrdStatus.REJECTED: "REJECTED",
}


def status(exchange: Exchange, _: object = None) -> dict[str, object]:
    state, now_us = exchange.state, exchange.clock.now_us()
    return {
        "market_time_us": now_us,
        "market_time": timestamp_text(now_us),
        "trading_date": state.day,
        "first_day": state.first_day,
        "phases": {venue: PHASES[state.venue_stage(venue)] for venue in VENUES},
        "halted": [state.instruments[token].key for token in state.halts if token != WHOLE_MARKET],
        "circuit_breakers": state.breaches,
        "banned": state.banned_on(state.day),
        "speed": state.speed,
        "still": exchange.config.still,
        "clock": exchange.config.clock,
        "instruments_version": state.instruments_version,
        "calendar_version": state.calendar.version,
        "seq": state.seq,
        "clearing_folder": str(files.day_folder(Path(exchange.config.folder), state).absolute()),
        "sessions": exchange.acceptor.logged_on(),
        "next_seqs": exchange.acceptor.next_seqs(),
        "faults": [fault for fault, _ in list(exchange.faults.active.values())],
        "prints_to_replay": len(exchange.market.playback.pending),
        "steady": exchange.config.steady,
        "model": _model(exchange),
    }


def instruments_csv(exchange: Exchange, asked: arguments.Listings) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_INSTRUMENT_COLUMNS.split(","))
    for each in exchange.state.instruments.values():
        if each.own or asked.with_loaded:
            tick, lot_size = (0, 0) if is_index(each.token) else (each.tick, each.lot_size)
            close, strike, tick_size = (
                decimal_text(points, price_scale(each.token)) for points in (each.previous_close, each.strike, tick)
            )
            names = each.token, each.token >> 8, each.symbol, each.name
            writer.writerow(
                [*names, close, each.expiry, strike, tick_size, lot_size, each.kind, each.segment, each.venue]
            )
    return text.getvalue()


def member_code(exchange: Exchange, given: str | None) -> str:
    """Validates a member code. The default is the member of the first session."""
    members = [session.member for session in exchange.config.sessions]
    if given is not None and given not in members:
        raise ExchangeError(f"The exchange has no member {given!r}.")
    return given or members[0]


def records(exchange: Exchange, asked: arguments.RecordsQuery) -> VenueRecords:
    return member_records(exchange.state, member_code(exchange, asked.member), open_only=asked.open_only)


def changes(exchange: Exchange, asked: arguments.Changes) -> VenueChanges:
    """A page of the orders and trades that changed after a bookmark.

    A bookmark identifies its day by the day's first order. One from another day starts from the beginning of today.
    """
    today, member = exchange.state.today, member_code(exchange, asked.member)
    first = today.changes[0] if today.changes else 0
    _, changed, filled = map(int, (asked.after if asked.after.startswith(f"{first}:") else "0:0:0").split(":"))
    ids, fills = today.changes[changed : changed + PAGE], today.fills[filled : filled + PAGE]
    return VenueChanges(
        _order_records(map(today.by_id.__getitem__, dict.fromkeys(ids)), member),
        _trade_records(fills, today.by_id, member),
        f"{first}:{changed + len(ids)}:{filled + len(fills)}",
        is_last=max(len(ids), len(fills)) < PAGE,
    )


def orders(exchange: Exchange, asked: arguments.Orders) -> list[OrderRecord]:
    """Looks up orders of today and yesterday by ClOrdID. Unknown ids are left out."""
    member = member_code(exchange, asked.member)
    return _order_records(filter(None, (exchange.state.find_order(member, each) for each in asked.cl_ord_ids)), member)


def auctions(exchange: Exchange, _: arguments.NoArguments) -> list[AuctionRecord]:
    running = buy_in.running(exchange.state).items()
    return [AuctionRecord(number, each.share.token, each.share.symbol, each.quantity) for number, each in running]


def member_records(state: State, member: str, *, open_only: bool = False) -> VenueRecords:
    today = state.today
    if open_only:
        return VenueRecords(
            _order_records((each for each in today.by_id.values() if each.status in WORKING), member), []
        )
    return VenueRecords(_order_records(today.by_id.values(), member), _trade_records(today.fills, today.by_id, member))


def _order_records(chosen: Iterable[Order], member: str) -> list[OrderRecord]:
    return [
        OrderRecord(
            request.cl_ord_id,
            str(order.id),
            request.client,
            request.token,
            _SIDES[request.side],
            order.terms.quantity,
            order.terms.price,
            order.filled,
            _STATUSES[order.status],
            order.received,
            order.waiting,
            order.terms.trigger,
            order.terms.disclosed,
        )
        for order in chosen
        if (request := order.request).member == member
    ]


def _trade_records(fills: Iterable[Fill], by_id: dict[int, Order], member: str) -> list[TradeRecord]:
    return [
        TradeRecord(
            str(fill.trade_number), of.cl_ord_id, of.client, of.token, _SIDES[of.side], fill.quantity, fill.price
        )
        for fill in fills
        if (of := by_id[fill.order_id].request).member == member
    ]


def book(exchange: Exchange, asked: arguments.Named) -> dict[str, object]:
    instrument = arguments.instrument(exchange.state, asked.instrument)
    if instrument.own and exchange.market.traders.look([instrument.token]):
        exchange.sequencer.commit()
    return describe_book(exchange.state, instrument)


def pricing(exchange: Exchange, asked: arguments.Named) -> dict[str, object]:
    """How the model prices an instrument, so that its candles can be drawn."""
    state, pricer = exchange.state, exchange.market.pricer
    instrument = arguments.instrument(state, asked.instrument)
    return {
        "model": _model(exchange),
        "is_moving": pricer is not None and instrument.token not in exchange.market.traders.played,
        "since_s": state.model_since_s,
        "time_us": exchange.clock.now_us(),
        "security": pricer.unscaled(instrument) if pricer else security(state, instrument),
        "scales": pricer.traded(instrument).scales if pricer else [],
        "bands": (instrument.lower_band, instrument.upper_band),
        "pauses": pauses.of(state, instrument),
    }


def _model(exchange: Exchange) -> dict[str, object]:
    config = exchange.config
    return {
        "seed": config.seed,
        "first_day": exchange.state.first_day,
        "scenario": config.scenario,
        "data": config.data,
    }


def recorded(exchange: Exchange, _: object) -> list[str]:
    """The listed instruments whose prices come from recordings today."""
    state, pricer = exchange.state, exchange.market.pricer
    if pricer is None or not exchange.config.data:
        return []
    listed = (each for each in state.instruments.values() if each.own)
    return [each.key for each in listed if pricer.model.is_recorded(pricer.unscaled(each), state.day)]


def var_file(exchange: Exchange, _: object) -> str:
    return rates.var_file(exchange.state, exchange.state.day)


def band_file(exchange: Exchange, _: object) -> str:
    return rates.band_file(exchange.state)


def ban_file(exchange: Exchange, _: object) -> str:
    return position_limits.ban_file(exchange.state, exchange.state.day)


def span_file(exchange: Exchange, _: object) -> str:
    return span.span_file(exchange.state, exchange.state.day, previous_close, everything=True)
