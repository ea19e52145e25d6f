"""What each member owes the clearing house for a day, and what the depository holds for its clients."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from common.hours import next_trading_day
from common.money import PAISE_PER_RUPEE, decimal_text
from common.venues import price_scale
from common.wire.fix import Side
from sandbox.exchange.clearing.udiff import Row
from sandbox.exchange.core.day import deliveries, settled_holdings
from sandbox.exchange.core.prices import Closes, delivered_share
from sandbox.exchange.core.state import Instrument, State
from sandbox.exchange.demo.universe import ISINS, multiplier

OBLIGATION_COLUMNS = "TradDt,SttlmDt,Brkr,Xchg,FinInstrmId,Symbol,BuyQty,SellQty,NetQty,ClsgPos,DlvryQty,NetAmt"
HOLDING_COLUMNS = "BizDt,Brkr,ClntId,ISIN,Symbol,SttldQty,PdgQty"


@dataclass
class _Traded:
    bought: int = 0
    sold: int = 0
    received: int = 0  # points
    position: int = 0  # at the close


def _traded(state: State, venue: str, member: str) -> dict[int, _Traded]:
    totals: defaultdict[int, _Traded] = defaultdict(_Traded)
    for order in state.today.by_id.values():
        if order.filled and order.request.member == member:
            total = totals[order.request.token]
            if order.request.side == Side.BUY:
                total.bought += order.filled
                total.received -= order.filled_value
            else:
                total.sold += order.filled
                total.received += order.filled_value
    for owner, positions in state.positions.items():
        if owner.startswith(f"{member}:"):
            for token, position in positions.items():
                if position:
                    totals[token].position += position
    listed = state.instruments
    return {token: total for token, total in totals.items() if token in listed and listed[token].venue == venue}


def _amount(state: State, instrument: Instrument, traded: _Traded, closes: Closes) -> int:
    """In points, before any delivery: the price of shares, an option's premium and exercise, a future's daily mark."""
    if instrument.expiry is None:
        return traded.received
    if instrument.strike:
        return traded.received + (traded.position * closes.price(instrument) if instrument.expiry == state.day else 0)
    carried = traded.position - traded.bought + traded.sold
    return traded.received + traded.position * closes.price(instrument) - carried * instrument.previous_close


def obligations(state: State, venue: str, member: str, closes: Closes) -> Iterator[Row]:
    """A row for each instrument, then the total. Positive shares and rupees are for the member to receive."""
    common: Row = {"TradDt": state.day, "SttlmDt": next_trading_day(state.day), "Brkr": member, "Xchg": venue}
    total_paise = 0
    for token, traded in sorted(_traded(state, venue, member).items()):
        instrument = state.instruments[token]
        points, shares = _amount(state, instrument, traded, closes), traded.bought - traded.sold
        if instrument.expiry is not None:
            # Delivery at the final price, after the mark to it, comes to delivery at the strike.
            _, shares = delivered_share(state, instrument, traded.position, closes)
            points -= shares and shares * closes.final(instrument)
        paise = round(Fraction(points * multiplier(instrument) * PAISE_PER_RUPEE, price_scale(token)))
        total_paise += paise
        yield common | {
            "FinInstrmId": token >> 8,
            "Symbol": instrument.symbol,
            "BuyQty": traded.bought,
            "SellQty": traded.sold,
            "NetQty": traded.bought - traded.sold,
            "ClsgPos": traded.position,
            "DlvryQty": shares,
            "NetAmt": decimal_text(paise, PAISE_PER_RUPEE),
        }
    yield common | {"Symbol": "TOTAL", "NetAmt": decimal_text(total_paise, PAISE_PER_RUPEE)}


def holdings(state: State, member: str, closes: Closes) -> Iterator[Row]:
    """What has settled by today's close, and what today's trades and expiries will add or take tomorrow."""
    settled, pending = settled_holdings(state), deliveries(state, closes)
    for owner in sorted({*settled, *pending}):
        owners_member, _, client = owner.partition(":")
        held, due = settled.get(owner, {}), pending.get(owner, {})
        for symbol in sorted({*held, *due}) if owners_member == member else ():
            if held.get(symbol) or due.get(symbol):
                row: Row = {"BizDt": state.day, "Brkr": member, "ClntId": client, "ISIN": ISINS.get(symbol)}
                yield row | {"Symbol": symbol, "SttldQty": held.get(symbol, 0), "PdgQty": due.get(symbol, 0)}
