"""Kite shows five levels of each side of a book, however many there are."""

from marketdata.feed.packets import Level

_EMPTY: tuple[Level, ...] = ((0, 0, 0),) * 5


def five_levels(levels: tuple[Level, ...]) -> tuple[Level, ...]:
    return (levels + _EMPTY)[:5]
