"""The control that trades instruments at prices from outside, as they arrive."""

from decimal import Decimal
from typing import Annotated

import msgspec

from sandbox.exchange.control import arguments
from sandbox.exchange.core import prices
from sandbox.exchange.core.orders import MAX_ORDER_VALUE
from sandbox.exchange.demo.playback import LiveTick
from sandbox.exchange.service import Exchange

MAX_INSTRUMENTS = 3000  # as many as one of Kite's tickers carries


class Ticks(arguments.NoArguments):
    # By instrument: its price, its previous close or 0, and the quantity traded since the tick before.
    ticks: Annotated[
        dict[str, tuple[Decimal, Decimal, Annotated[int, msgspec.Meta(ge=0, le=10**9)]]],
        msgspec.Meta(max_length=MAX_INSTRUMENTS),
    ]


def follow(exchange: Exchange, asked: Ticks) -> dict[str, int]:
    ticks = []
    for name, (price, close, quantity) in asked.ticks.items():
        instrument = arguments.instrument(exchange.state, name)
        last, previous = (
            prices.to_tick(instrument, arguments.points(instrument, each, rounded=True))
            for each in (price, close or price)
        )
        lots = min(quantity, MAX_ORDER_VALUE // last) // instrument.lot_size
        ticks.append(LiveTick(instrument, last, previous, lots * instrument.lot_size))
    exchange.market.playback.follow(ticks)
    return {"following": len(exchange.market.traders.scripted)}
