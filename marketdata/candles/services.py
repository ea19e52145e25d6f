"""Adjusts, imports and prunes candles."""

from datetime import date, timedelta
from fractions import Fraction

from django.conf import settings
from django.db import transaction
from django.db.models import F, Max
from django.db.models.expressions import Combinable

from common.clock import SECOND_US, ist_date, midnight_us
from marketdata.candles import persistence, selectors
from marketdata.candles.bars import DAY, Bar
from marketdata.candles.models import Adjustment, Candle, Checkpoint, Gap, Source
from marketdata.feed.arbiter import NOT_JOINED
from marketdata.models import Instrument

# Pruning scans only this window, so it costs no more as the years of expired contracts pile up.
_EXPIRIES_LOOKED_AT = timedelta(days=30)
_OPTIONS_PER_DELETE = 100


@transaction.atomic
def adjust(instrument_id: int, *, ex_date: date, old_shares: int, new_shares: int) -> bool:
    """Restates the candles before a split or a bonus that made `new_shares` of `old_shares`. False if done already."""
    new, old = Fraction(new_shares, old_shares).as_integer_ratio()
    adjustment, is_new = Adjustment.objects.get_or_create(
        instrument_id=instrument_id, ex_date=ex_date, old_shares=old, new_shares=new
    )
    if is_new:
        _restate(adjustment, old, new)
    return is_new


@transaction.atomic
def adjust_for_dividend(instrument_id: int, *, ex_date: date, dividend: int, close: int) -> None:
    """Scales earlier prices, once, by the ratio that takes the dividend off `close`, so none becomes negative."""
    ratio = {"old_shares": close - dividend, "new_shares": close}
    adjustment, is_new = Adjustment.objects.get_or_create(
        ratio, instrument_id=instrument_id, ex_date=ex_date, is_dividend=True
    )
    if is_new:
        _restate(adjustment, close - dividend, close)


def _restate(adjustment: Adjustment, old: int, new: int) -> None:
    until_s = midnight_us(adjustment.ex_date) // SECOND_US
    quantities = () if adjustment.is_dividend else ("volume", "open_interest")
    Candle.objects.filter(instrument=adjustment.instrument_id, start_s__lt=until_s).update(
        **{price: _scaled(price, old, new) for price in ("open", "high", "low", "close", "previous_close")},
        **{quantity: _scaled(quantity, new, old) for quantity in quantities},
    )


def _scaled(field: str, times: int, over: int) -> Combinable:
    """Scales a column by `times` over `over`, to the nearest whole number."""
    return (F(field) * (2 * times) + over) / (2 * over)


@transaction.atomic
def import_bars(instrument: Instrument, minutes: int, bars: list[Bar]) -> None:
    """Stores imported candles, given oldest first, replacing any of the same interval and time."""
    persistence.upsert([(instrument.id, minutes, bar, 0) for bar in bars], Source.FILE)
    if minutes == DAY:
        return
    first_s, last_s = bars[0].start_s, bars[-1].start_s
    days = selectors.summed_days(instrument, first_s, last_s)
    persistence.upsert([(instrument.id, DAY, day, 0) for day in days], Source.SUM)
    if minutes == 1:
        starts = {bar.start_s for bar in bars}
        gaps = Gap.objects.filter(instrument=instrument, since_s__gte=first_s, until_s__lt=last_s + 60)
        mended = [gap.id for gap in gaps if starts.issuperset(range(gap.since_s // 60 * 60, gap.until_s + 1, 60))]
        Gap.objects.filter(id__in=mended).delete()


def prune() -> None:
    """Deletes the feed's minute candles of long-expired options, most of the table. Days and imports stay."""
    market_us = Checkpoint.objects.aggregate(latest=Max("market_time_us"))["latest"] or 0
    last = ist_date(market_us) - timedelta(days=settings.EXPIRED_OPTION_MINUTES_DAYS + 1)
    expired = Instrument.objects.filter(
        instrument_type__in=("CE", "PE"), expiry__range=(last - _EXPIRIES_LOOKED_AT, last)
    )
    ids = list(expired.values_list("id", flat=True))
    for first in range(0, len(ids), _OPTIONS_PER_DELETE):
        some = ids[first : first + _OPTIONS_PER_DELETE]
        Candle.objects.filter(instrument__in=some, minutes=1, source=Source.FEED).delete()


@transaction.atomic
def forget_since(day: date) -> None:
    """Undoes the feed's candles from `day`, for a sandbox that goes back to it. The feed handler then joins afresh."""
    since_s = midnight_us(day) // SECOND_US
    Checkpoint.objects.update(writer="", run=NOT_JOINED[0], seq=NOT_JOINED[1], market_time_us=0)
    Candle.objects.filter(start_s__gte=since_s, source=Source.FEED).delete()
    Gap.objects.filter(until_s__gte=since_s).delete()
    for undone in Adjustment.objects.filter(ex_date__gte=day):
        _restate(undone, undone.new_shares, undone.old_shares)
        undone.delete()
