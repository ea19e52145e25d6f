"""The in-memory index of active triggers: finds which ones a page of ticks sets off, and in what order. No I/O."""

import heapq
import itertools
import math
import operator
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from sortedcontainers import SortedList

from marketdata.tape.pages import InstrumentTicks, LoggedTick
from marketdata.venues import price_scale

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "==": operator.eq}


class ArmedTrigger(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """One version of an active trigger. `models.Trigger` explains the fields."""

    id: int
    version: int
    places_orders: bool
    armed_us: int
    token: int
    above: int | None = None
    below: int | None = None
    exactly: int | None = None
    other_token: int | None = None
    operator: str = ""
    seen_price: int = 0
    other_seen_price: int = 0


class Crossing(NamedTuple):
    id: int
    version: int
    token: int
    at_us: int
    price: int
    other_price: int = 0


def comparison_holds(comparison: str, token: int, price: int, other_token: int, other_price: int) -> bool:
    """Compares two instruments' prices, whose scales may differ."""
    return bool(COMPARISONS[comparison](price * price_scale(other_token), other_price * price_scale(token)))


# A threshold is one integer of 48 bytes, where an object would take 200. It sorts by level, and then by age.
_LEVEL, _ARMED, _ID = 128, 64, 32
_32_BITS, _64_BITS = 2**32 - 1, 2**64 - 1


def _threshold(level: int, watch: ArmedTrigger) -> int:
    return level << _LEVEL | watch.armed_us << _ARMED | watch.id << _ID | watch.version << 1 | watch.places_orders


def _armed_us(threshold: int, day_start_us: int) -> int:
    armed_us = threshold >> _ARMED & _64_BITS
    return max(armed_us, day_start_us) if threshold & 1 else armed_us


def _crossing(threshold: int, token: int, at_us: int, price: int) -> Crossing:
    return Crossing(threshold >> _ID & _32_BITS, (threshold & _32_BITS) >> 1, token, at_us, price)


class _Thresholds:
    """Sorted thresholds that wait for a value to rise to them. For a falling price, both are negated."""

    __slots__ = ("_arming_times", "_levels", "_not_yet_armed", "nearest")

    def __init__(self) -> None:
        self.nearest: float = math.inf  # lower values cross nothing
        self._levels: SortedList[int] = SortedList()
        # Thresholds that a price reached before they were armed wait here, so that catching up passes each only once.
        self._not_yet_armed: set[int] = set()
        self._arming_times: list[tuple[int, int]] = []

    def add(self, threshold: int) -> None:
        self._levels.add(threshold)
        self.nearest = min(self.nearest, threshold >> _LEVEL)

    def discard(self, threshold: int) -> None:
        self._levels.discard(threshold)
        self._not_yet_armed.discard(threshold)

    def climb(self, value: int, at_us: int, day_start_us: int) -> list[int]:
        """Removes and returns the armed thresholds that the value reaches, nearest first."""
        if value < self.nearest:
            return []
        while self._arming_times and self._arming_times[0][0] <= at_us:
            if (threshold := heapq.heappop(self._arming_times)[1]) in self._not_yet_armed:
                self._not_yet_armed.remove(threshold)
                self._levels.add(threshold)
        count = self._levels.bisect_left(value + 1 << _LEVEL)
        reached, crossed = self._levels[:count], []
        del self._levels[:count]
        for threshold in reached:
            if (armed_us := _armed_us(threshold, day_start_us)) <= at_us:
                crossed.append(threshold)
            else:
                self._not_yet_armed.add(threshold)
                heapq.heappush(self._arming_times, (armed_us, threshold))
        self.nearest = -math.inf if self._not_yet_armed else self._levels[0] >> _LEVEL if self._levels else math.inf
        return crossed


class TriggerIndex:
    """The active triggers. A crossed threshold is removed; a GTT's other leg stays until the trigger is discarded."""

    def __init__(self, last_prices: dict[int, tuple[int, int]]) -> None:
        self.last_prices = last_prices  # time and price, of the instruments that are compared with others
        self._ladders: dict[int, tuple[_Thresholds, _Thresholds]] = {}
        self._exact: dict[int, dict[int, set[int]]] = {}
        self._pairs: dict[int, set[ArmedTrigger]] = {}

    def add(self, watch: ArmedTrigger) -> None:
        token = watch.token
        if watch.other_token is not None:
            for each in (token, watch.other_token):
                self._pairs.setdefault(each, set()).add(watch)
        elif watch.exactly is not None:
            self._exact.setdefault(token, {}).setdefault(watch.exactly, set()).add(_threshold(0, watch))
        else:
            rising, falling = self._ladders.get(token) or self._ladders.setdefault(
                token, (_Thresholds(), _Thresholds())
            )
            if watch.above is not None:
                rising.add(_threshold(watch.above, watch))
            if watch.below is not None:
                falling.add(_threshold(-watch.below, watch))

    def discard(self, watch: ArmedTrigger) -> None:
        token = watch.token
        if watch.other_token is not None:
            for each in self._pairs.keys() & {token, watch.other_token}:
                self._pairs[each].discard(watch)
                if not self._pairs[each]:
                    del self._pairs[each]
                    self.last_prices.pop(each, None)
        elif watch.exactly is not None:
            self._exact.get(token, {}).get(watch.exactly, set()).discard(_threshold(0, watch))
        elif ladders := self._ladders.get(token):
            if watch.above is not None:
                ladders[0].discard(_threshold(watch.above, watch))
            if watch.below is not None:
                ladders[1].discard(_threshold(-watch.below, watch))

    def ranges(self) -> dict[int, tuple[int, int]]:
        """Returns each token's nearest thresholds below and above. Between them its price crosses none."""
        return {
            token: (-_finite(falling.nearest), _finite(rising.nearest))
            for token, (rising, falling) in self._ladders.items()
            if min(rising.nearest, falling.nearest) < math.inf
        }

    def compared(self) -> list[int]:
        """Returns the tokens whose every price matters, as it is compared with another's or with an exact level."""
        return [*self._pairs, *(token for token, levels in self._exact.items() if any(levels.values()))]

    def cross(self, moves: list[InstrumentTicks], day_start_us: int) -> list[Crossing]:
        """Returns the crossings in the order that they happened. A price from before `day_start_us` places no order."""
        crossings: list[Crossing] = []
        for move in moves:
            ladders = self._ladders.get(move.token)
            if ladders and (move.high >= ladders[0].nearest or -move.low >= ladders[1].nearest):
                crossings += _cross_levels(*ladders, move.token, move.prints(), day_start_us)
            if move.token in self._exact:
                crossings += _match(self._exact[move.token], move.token, move.prints(), day_start_us)
        if self._pairs:
            crossings += self._compare([move for move in moves if move.token in self._pairs], day_start_us)
        return sorted(crossings, key=operator.attrgetter("at_us"))

    def _compare(self, moves: list[InstrumentTicks], day_start_us: int) -> Iterator[Crossing]:
        prints = [(at_us, move.token, price) for move in moves for at_us, price, exact in move.prints() if exact]
        time_of = operator.itemgetter(0)
        for at_us, together in itertools.groupby(sorted(prints, key=time_of), key=time_of):
            moved = {token: price for _, token, price in together if at_us >= self.last_prices.get(token, (0,))[0]}
            self.last_prices.update((token, (at_us, price)) for token, price in moved.items())
            watches = {watch for token in moved for watch in self._pairs.get(token, ())}
            met = sorted(
                (crossing, watch) for watch in watches if (crossing := self._meets(watch, at_us, day_start_us))
            )
            for crossing, watch in met:
                self.discard(watch)
                yield crossing

    def _meets(self, watch: ArmedTrigger, at_us: int, day_start_us: int) -> Crossing | None:
        if watch.other_token is None or at_us < max(watch.armed_us, day_start_us if watch.places_orders else 0):
            return None
        price = self._price_since(watch.armed_us, watch.token) or watch.seen_price
        other = self._price_since(watch.armed_us, watch.other_token) or watch.other_seen_price
        if price and other and comparison_holds(watch.operator, watch.token, price, watch.other_token, other):
            return Crossing(watch.id, watch.version, watch.token, at_us, price, other)
        return None

    def _price_since(self, since_us: int, token: int) -> int:
        at_us, price = self.last_prices.get(token, (0, 0))
        return price if at_us >= since_us else 0


def _finite(level: float) -> int:
    return int(min(max(level, -_32_BITS << 16), _32_BITS << 16))


def _cross_levels(
    rising: _Thresholds, falling: _Thresholds, token: int, prints: list[LoggedTick], day_start_us: int
) -> Iterator[Crossing]:
    for at_us, price, is_exact in prints:
        for threshold in rising.climb(price, at_us, day_start_us) + falling.climb(-price, at_us, day_start_us):
            yield _crossing(threshold, token, at_us if is_exact else prints[-1][0], price)


def _match(
    by_price: dict[int, set[int]], token: int, prints: list[LoggedTick], day_start_us: int
) -> Iterator[Crossing]:
    for at_us, price, is_exact in prints:
        for threshold in sorted(by_price.get(price, ())):
            if _armed_us(threshold, day_start_us) <= at_us:
                by_price[price].remove(threshold)
                yield _crossing(threshold, token, at_us if is_exact else prints[-1][0], price)
