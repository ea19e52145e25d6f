"""Reading candles. Each span is of the candles' starts, and includes both ends."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import Q

from common.clock import SECOND_US, ist_date, midnight_us
from common.db.queries import fetch_all
from marketdata import venue
from marketdata.calendar import Calendar
from marketdata.candles import forming
from marketdata.candles.bars import DAY, DAY_S, INTERVALS, Bar, midnight_s, roll_up, session_s, venue_of
from marketdata.candles.models import Checkpoint, Gap
from marketdata.contracts import underlying_of
from marketdata.feed.arbiter import NOT_JOINED
from marketdata.models import Instrument
from marketdata.renames.selectors import present_listing
from marketdata.selectors import stored_calendar

_FOR_EVER_S = 2**40
_SHORTEST_IN_BLOCKS = 15
_SAVED = """
    SELECT instrument_id, minutes, start_s, open, high, low, close, volume, open_interest FROM candles_candle
    WHERE instrument_id = ANY(%(ids)s) AND minutes = ANY(%(lengths)s) AND start_s BETWEEN %(first_s)s AND %(last_s)s
"""
_OF_THE_BLOCK = "SELECT * FROM candles_candle WHERE instrument_id = block.instrument_id AND minutes = block.minutes"
# A year of hourly candles is 100,000 minutes, so Postgres sums them. Minutes that may yet be replaced stay separate.
_SAVED_IN_BLOCKS = f"""
    SELECT block.instrument_id, block.minutes, first_s, first.open, block.high, block.low, last.close, block.volume,
        last.open_interest
    FROM (
        SELECT instrument_id, minutes, min(start_s) first_s, max(start_s) last_s, max(high) high, min(low) low,
            sum(volume)::bigint volume
        FROM ({_SAVED}) saved GROUP BY 1, 2,
            CASE WHEN start_s < %(unsaved_s)s THEN (start_s - %(origin_s)s) / %(block_s)s ELSE start_s END
    ) block,
    LATERAL ({_OF_THE_BLOCK} AND start_s = first_s LIMIT 1) first,
    LATERAL ({_OF_THE_BLOCK} AND start_s = last_s LIMIT 1) last
"""  # noqa: S608 - only constants are formatted into it

# By instrument's id and length in minutes, then by start.
_Found = defaultdict[tuple[int, int], dict[int, Bar]]


def instrument_named(name: str) -> Instrument | None:
    """Finds an instrument by `EXCHANGE:SYMBOL`, expired or not, or by token, which means its latest holder.

    A former symbol or token means the listing that has taken its place.
    """
    if name.isdecimal() and len(name) <= 10:
        holders = Instrument.objects.filter(token=int(name))
        found = holders.filter(is_listed=True).first() or holders.order_by("changed_at").last()
    else:
        exchange, _, symbol = name.upper().partition(":")
        found = Instrument.objects.filter(exchange=exchange, symbol=symbol).first() if name.isprintable() else None
    return found and present_listing(found)


def bars(instrument: Instrument, minutes: int, first_s: int, last_s: int) -> list[Bar]:
    """Returns an instrument's candles, oldest first, including the one that is still forming."""
    lengths = [DAY] if minutes == DAY else [each for each, _ in INTERVALS.values() if not minutes % each]
    real = _combined(instrument, lengths, minutes, first_s, last_s + minutes * 60)
    made_up = venue.current().past_candles(instrument, minutes, first_s, last_s)
    if made_up:
        takes_over_s = {midnight_s(bar.start_s): bar.start_s for bar in reversed(made_up)}
        kept = (bar for bar in real if bar.start_s < takes_over_s.get(midnight_s(bar.start_s), _FOR_EVER_S))
        real = sorted([*kept, *made_up], key=lambda bar: bar.start_s)
    return [bar for bar in real if first_s <= bar.start_s <= last_s]


def summed_days(instrument: Instrument, first_s: int, last_s: int) -> list[Bar]:
    """Sums intraday candles into day candles, from the day of `first_s` to that of `last_s`."""
    lengths = [each for each, _ in INTERVALS.values() if each != DAY]
    return _combined(instrument, lengths, DAY, midnight_s(first_s), midnight_s(last_s) + DAY_S - 1)


def continuous_days(future: Instrument, first_s: int, last_s: int) -> list[Bar]:
    """Returns a continuous future's day candles: each day's front contract, of those expiring no later than this."""
    name = underlying_of(future.contract)
    earlier = Instrument.objects.filter(
        exchange=future.exchange,
        instrument_type="FUT",
        symbol__startswith=name,
        expiry__gte=ist_date(first_s * SECOND_US),
        expiry__lt=future.expiry,
    )
    days = {bar.start_s: bar for bar in bars(future, DAY, first_s, last_s)}
    for each in earlier.order_by("-expiry"):
        if each.expiry and underlying_of(each.contract) == name:
            until_s = min(last_s, midnight_us(each.expiry) // SECOND_US)
            days |= {bar.start_s: bar for bar in bars(each, DAY, first_s, until_s)}
    return [days[start_s] for start_s in sorted(days)]


def minute_bars(tokens: Collection[int], since_us: int, until_us: int | None = None) -> dict[int, list[Bar]]:
    """Returns the recorded minute candles that overlap a span, oldest first, for each listed token that has any."""
    instruments = list(Instrument.objects.filter(token__in=tokens, is_listed=True))
    last_s = _FOR_EVER_S if until_us is None else until_us // SECOND_US
    found = _find(instruments, [1], since_us // SECOND_US - 59, last_s)
    return {each.token: _in_order(minutes) for each in instruments if (minutes := found.get((each.id, 1)))}


def gaps(instrument: Instrument, minutes: int, first_s: int, last_s: int) -> list[tuple[int, int]]:
    """Returns the spans in which candles lack trades. A day's candle is whole if the feed was rejoined that day."""
    venue = venue_of(instrument.token)
    whose = Q(instrument=None) if minutes == DAY else Q(instrument=None) | Q(instrument=instrument)
    found = Gap.objects.filter(whose, until_s__gte=first_s, since_s__lt=last_s + minutes * 60)
    calendar, spans = stored_calendar(), set()
    for gap in found:
        if gap.instrument_id is not None:
            spans.add((gap.since_s, gap.until_s))
            continue
        for day_s in range(midnight_s(max(gap.since_s, first_s)), min(gap.until_s, last_s) + 1, DAY_S):
            opens_s, closes_s = session_s(venue, day_s, calendar)
            if gap.since_s < closes_s and calendar.is_trading_day(ist_date(day_s * SECOND_US), venue):
                spans.add((max(gap.since_s, opens_s), closes_s))
    return sorted(span for span in spans if span[1] >= first_s and span[0] < last_s + minutes * 60)


def is_recording() -> bool:
    """False from `forget_since` until the feed handler has joined the feed again."""
    return not Checkpoint.objects.filter(run=NOT_JOINED[0]).exists()


def _combined(instrument: Instrument, lengths: list[int], minutes: int, first_s: int, last_s: int) -> list[Bar]:
    """Builds candles from those stored at `lengths`. Where several cover a period, the one with most volume wins."""
    venue, calendar = venue_of(instrument.token), stored_calendar()
    blocks = _blocks(venue, calendar, minutes, first_s, last_s) if _SHORTEST_IN_BLOCKS <= minutes < DAY else None
    best: dict[int, Bar] = {}
    for (_, length), found in sorted(_find([instrument], lengths, first_s, last_s, blocks).items()):
        ordered = _in_order(found)
        for bar in ordered if length == minutes else roll_up(ordered, minutes, venue, calendar):
            if bar.volume >= best.get(bar.start_s, bar).volume:
                best[bar.start_s] = bar
    return _in_order(best)


def _blocks(venue: str, calendar: Calendar, minutes: int, first_s: int, last_s: int) -> dict[str, int]:
    """Chooses equal spans for Postgres to sum, none of which crosses a boundary between candles of this length."""
    opens = [session_s(venue, day_s, calendar)[0] for day_s in range(midnight_s(first_s) - DAY_S, last_s + 1, DAY_S)]
    return {"origin_s": opens[0], "block_s": math.gcd(minutes * 60, *(each - opens[0] for each in opens))}


def _find(
    instruments: Sequence[Instrument],
    lengths: list[int],
    first_s: int,
    last_s: int,
    blocks: dict[str, int] | None = None,
) -> _Found:
    listed = {each.token: each.id for each in instruments if each.is_listed}
    unsaved = forming.unsaved(listed)
    asked: dict[str, Any] = {"ids": [each.id for each in instruments], "lengths": lengths}
    asked |= {"first_s": first_s, "last_s": last_s}
    asked["unsaved_s"] = min((bar.start_s for newest in unsaved.values() for _, bar in newest), default=_FOR_EVER_S)
    found: _Found = defaultdict(dict)
    for row in fetch_all(_SAVED_IN_BLOCKS if blocks else _SAVED, asked | (blocks or {})):
        found[row[:2]][row[2]] = Bar(*row[2:])
    for token, newest in unsaved.items():
        for length, bar in newest:
            if length in lengths and first_s <= bar.start_s <= last_s:
                found[listed[token], length][bar.start_s] = bar
    return found


def _in_order(found: dict[int, Bar]) -> list[Bar]:
    return [found[start_s] for start_s in sorted(found)]
