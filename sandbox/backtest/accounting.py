"""Works out a run's profit, over time and by day, tag and instrument. Money is paise."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import accumulate, groupby, pairwise
from operator import itemgetter

from common.clock import SECOND_US, ist_date
from common.money import PAISE_PER_RUPEE
from sandbox.backtest.records import Fill, Run

Curve = list[tuple[int, int]]  # times, and an amount at each
_Lots = deque[tuple[str, int]]  # each with the tag that opened it, oldest first


@dataclass
class Result:
    """What one day, tag or instrument made. What is still open counts at its last price."""

    trades: int = 0
    gross_paise: int = 0
    charges_paise: int = 0
    slippage_paise: int = 0

    @property
    def net_paise(self) -> int:
        return self.gross_paise - self.charges_paise

    def count(self, fill: Fill) -> None:
        self.trades += fill.is_trade
        self.slippage_paise += fill.slippage_paise or 0


def apportion(total: int, weights: Sequence[Decimal | int]) -> list[int]:
    """Divides a whole amount by weights, so that the parts add up to it. Weights that are all 0 count alike."""
    running = [0, *accumulate(weights if any(weights) else [1] * len(weights))]
    return [later - earlier for earlier, later in pairwise(int(total * each // (running[-1] or 1)) for each in running)]


def equity_curve(run: Run) -> Curve:
    """Returns the profit after charges at each minute, fill and day's end."""
    closes = ([(time_s, name, price) for time_s, price in each.closes] for name, each in run.prices.items())
    fills = [(fill.time_s, fill.instrument, fill) for fill in run.fills]
    fees = [(day.end_s, "", paise) for day, paise in zip(run.days, _other_fees(run), strict=True)]
    sources: list[Iterable[tuple[int, str, Fill | float]]] = [fills, *closes, fees]
    cash, held, worth, last, curve = 0, Counter[str](), Counter[str](), dict[str, float](), Curve()
    for time_s, events in groupby(heapq.merge(*sources, key=itemgetter(0)), itemgetter(0)):
        for _, name, event in events:
            if isinstance(event, Fill):
                cash += event.proceeds_paise - event.charges_paise
                held[name] += event.quantity
                # A delivery's price is a strike, which says nothing of what the shares are worth.
                last[name] = event.price if event.is_trade else last.get(name, event.price)
            elif name:
                last[name] = event
            else:
                cash -= int(event)
                continue
            worth[name] = _value_paise(run, name, held[name], last[name])
        curve.append((time_s, cash + worth.total()))
    return curve


def drawdown(curve: Curve) -> Curve:
    """Returns how far the curve is below its peak so far, as a negative amount."""
    peaks = accumulate((paise for _, paise in curve), max, initial=0)
    next(peaks)
    return [(time_s, paise - peak) for (time_s, paise), peak in zip(curve, peaks, strict=True)]


def by_day(run: Run, curve: Curve) -> list[Result]:
    at_end, fills, results, before = dict(curve), deque(run.fills), [], 0
    for day in run.days:
        result = Result(gross_paise=at_end[day.end_s] - before + day.charges_paise, charges_paise=day.charges_paise)
        while fills and fills[0].time_s <= day.end_s:
            result.count(fills.popleft())
        results.append(result)
        before = at_end[day.end_s]
    return results


def by_instrument(run: Run) -> dict[str, Result]:
    results = defaultdict[str, Result](Result)
    for fill in run.fills:
        results[fill.instrument].count(fill)
        results[fill.instrument].gross_paise += fill.proceeds_paise
        results[fill.instrument].charges_paise += fill.charges_paise
    for name, quantity in open_positions(run).items():
        results[name].gross_paise += _value_paise(run, name, quantity, _last_price(run, name))
    return dict(results)


def by_tag(run: Run) -> dict[str, Result]:
    """Gives a position's profit, and the costs of closing it, to the tag that opened it, first in first out.

    A day's intraday trades are matched apart from what is carried, unless some were converted or left open.
    """
    results, left_open = defaultdict[str, Result](Result), Counter[tuple[str, date]]()
    lots, intraday_lots = defaultdict[str, _Lots](deque), defaultdict[str, _Lots](deque)
    for fill in run.fills:
        left_open[_instrument_and_day(fill)] += fill.quantity * fill.is_intraday
    parts = [("", 0)]
    for fill in run.fills:
        is_apart = fill.is_intraday and not left_open[_instrument_and_day(fill)]
        tag = parts[0][0] if fill.is_delivery else fill.tag
        parts = _match((intraday_lots if is_apart else lots)[fill.instrument], fill.quantity, tag)
        results[parts[0][0]].trades += fill.is_trade
        sizes = [size for _, size in parts]
        amounts = (
            apportion(each, sizes) for each in (fill.proceeds_paise, fill.charges_paise, fill.slippage_paise or 0)
        )
        for (tag, _), proceeds, charges, slippage in zip(parts, *amounts, strict=True):
            results[tag].gross_paise += proceeds
            results[tag].charges_paise += charges
            results[tag].slippage_paise += slippage
    for name, quantity in open_positions(run).items():
        value = _value_paise(run, name, quantity, _last_price(run, name))
        for (tag, _), part in zip(lots[name], apportion(value, [abs(size) for _, size in lots[name]]), strict=True):
            results[tag].gross_paise += part
    return dict(results)


def open_positions(run: Run) -> dict[str, int]:
    held = Counter[str]()
    for fill in run.fills:
        held[fill.instrument] += fill.quantity
    return {name: quantity for name, quantity in held.items() if quantity}


def _instrument_and_day(fill: Fill) -> tuple[str, date]:
    return fill.instrument, ist_date(fill.time_s * SECOND_US)


def _match(lots: _Lots, quantity: int, tag: str) -> list[tuple[str, int]]:
    """Closes the oldest lots with a fill, and opens one with the rest. Returns each part's tag and size."""
    left, parts = quantity, []
    while left and lots and (lots[0][1] > 0) != (left > 0):
        opener, held = lots.popleft()
        closed = left if abs(left) < abs(held) else -held
        parts.append((opener, abs(closed)))
        left -= closed
        if held + closed:
            lots.appendleft((opener, held + closed))
    if left:
        lots.append((tag, left))
        parts.append((tag, abs(left)))
    return parts


def _other_fees(run: Run) -> list[int]:
    """Returns each day's charges that fall on no fill, such as interest on a day with no trade."""
    spans = pairwise([0, *(day.end_s for day in run.days)])
    traded = (any(start < fill.time_s <= end for fill in run.fills) for start, end in spans)
    return [0 if has_fills else day.charges_paise for day, has_fills in zip(run.days, traded, strict=True)]


def _last_price(run: Run, name: str) -> float:
    fills = [each for each in run.fills if each.instrument == name]
    traded = [(each.time_s, each.price) for each in fills if each.is_trade][-1:]
    return max([*run.prices[name].closes[-1:], *traded], key=itemgetter(0), default=(0, fills[0].price))[1]


def _value_paise(run: Run, name: str, quantity: int, price: float) -> int:
    return round(quantity * run.prices[name].multiplier * price * PAISE_PER_RUPEE)
