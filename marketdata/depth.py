"""Pads or trims one side of the market depth to the five levels that Kite shows."""

from marketdata.feed.packets import Level

_EMPTY: tuple[Level, ...] = ((0, 0, 0),) * 5


def five_levels(levels: tuple[Level, ...]) -> tuple[Level, ...]:
    return (levels + _EMPTY)[:5]
