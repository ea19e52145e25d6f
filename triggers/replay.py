"""The nightly check for missed triggers. It uses the day's candles, which are built separately from the tick log."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from django.db.models import OuterRef, Q, Subquery

from common.clock import SECOND_US, midnight_us, timestamp_text
from common.money import rupees_text
from marketdata.candles.bars import Bar
from marketdata.candles.selectors import minute_bars
from marketdata.venues import price_scale
from triggers import ex_dates
from triggers.models import Firing, Status, Trigger
from triggers.trigger_index import comparison_holds

DAY_US = 86_400 * SECOND_US
MINUTE_US = 60 * SECOND_US
# A trigger is watched from its commit, a moment after it is armed.
COMMIT_US = 2 * SECOND_US


@dataclass(frozen=True)
class Miss:
    trigger: Trigger
    what: str

    def __str__(self) -> str:
        return f"{self.trigger} of {self.trigger.client_id}, {self.trigger.condition}: {self.what}"


def missed(day: date) -> list[Miss]:
    """Finds the triggers that should have fired. Only whole minutes count, so no price from before arming does."""
    since_us = midnight_us(day)
    until_us = since_us + DAY_US
    armed = Trigger.objects.filter(Q(status=Status.ACTIVE) | Q(updated_us__gte=since_us), armed_us__lt=until_us)
    armed = armed.exclude(reason__in=ex_dates.reasons_around(day))
    fired_us = Firing.objects.filter(trigger=OuterRef("id"), version=OuterRef("version")).values("at_us")
    misses = []
    for instrument_id, token in armed.values_list("instrument", "token").distinct():
        if not (bars := _bars(token, since_us)):
            continue
        low, high = min(bar.low for bar in bars), max(bar.high for bar in bars)
        reached = Q(above__lte=high) | Q(below__gte=low) | Q(exactly__range=(low, high)) | Q(other__isnull=False)
        for trigger in armed.filter(reached, instrument=instrument_id, token=token).annotate(fired=Subquery(fired_us)):
            ended_us = until_us if trigger.status == Status.ACTIVE else trigger.fired or trigger.updated_us
            first_us, last_us = trigger.armed_us + COMMIT_US, min(ended_us, trigger.expires_us or until_us) - MINUTE_US
            watched = [bar for bar in bars if first_us <= bar.start_s * SECOND_US <= last_us]
            for bar, price in _crossings(trigger, watched, since_us):
                minute, rupees = timestamp_text(bar.start_s * SECOND_US)[:16], rupees_text(price, price_scale(token))
                misses.append(Miss(trigger, f"it should have fired in the minute from {minute}, at {rupees}."))
                break
    stuck = Firing.objects.filter(results__isnull=True, at_us__lt=until_us).select_related("trigger")
    return misses + [
        Miss(firing.trigger, f"it fired at {timestamp_text(firing.at_us)}, and its orders have no outcome yet.")
        for firing in stuck
    ]


def _bars(token: int, since_us: int) -> list[Bar]:
    return minute_bars([token], since_us, since_us + DAY_US).get(token, [])


def _crossings(trigger: Trigger, bars: list[Bar], since_us: int) -> Iterator[tuple[Bar, int]]:
    if trigger.other_token is not None:
        # Two instruments' prices are known to be simultaneous only at a minute's close.
        others = {bar.start_s: bar.close for bar in _bars(trigger.other_token, since_us)}
        for bar in bars:
            other = others.get(bar.start_s)
            if other and comparison_holds(trigger.operator, trigger.token, bar.close, trigger.other_token, other):
                yield bar, bar.close
        return
    for bar in bars:
        if trigger.above is not None and bar.high >= trigger.above:
            yield bar, bar.high
        if trigger.below is not None and bar.low <= trigger.below:
            yield bar, bar.low
        if trigger.exactly is not None and trigger.exactly in (bar.open, bar.high, bar.low, bar.close):
            yield bar, trigger.exactly
