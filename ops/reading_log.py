"""Stores the readings: each second for an hour, each minute permanently, and each incident."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

import msgspec
from django.db import transaction

from common.clock import IST
from ops import incidents
from ops.models import Minute, Second
from ops.readings import STALE_PRICES_S, LatencyHistogram, Reading, describe_changes, stoppages

KEEP_S = 3600


def latest() -> Reading | None:
    row = Second.objects.order_by("at").last()
    return None if row is None else reading_of(row)


def reading_of(row: Second) -> Reading:
    return msgspec.convert(row.reading, Reading, str_keys=True)


def times_of(stored: Mapping[str, int]) -> LatencyHistogram:
    return {int(bucket): count for bucket, count in stored.items()}


@transaction.atomic
def save(readings: Sequence[Reading]) -> None:
    """Stores readings, given oldest first. Those already stored are skipped, so an uncertain commit can be retried."""
    before = latest()
    for reading in readings:
        if before is not None and reading.at <= before.at:
            continue
        told = list(describe_changes(before, reading)) if before else []
        Second.objects.create(at=reading.at, reading=msgspec.to_builtins(reading, str_keys=True), happenings=told)
        if reading.is_open or reading.orders:
            _add_to_minute(reading)
        incidents.track_reading(reading, told)
        before = reading
    Second.objects.filter(at__lt=readings[-1].at - KEEP_S).delete()


def _add_to_minute(reading: Reading) -> None:
    at = datetime.fromtimestamp((reading.at - 1) // 60 * 60, IST)
    minute = Minute.objects.filter(at=at).first() or Minute(at=at)
    if reading.is_open:
        minute.open_s += reading.span_s
        minute.stopped_s += reading.span_s * bool(stoppages(reading))
        minute.stale_s += reading.span_s * (reading.price_age_s > STALE_PRICES_S)
    minute.orders += reading.orders
    minute.placement = Counter(times_of(minute.placement)) + Counter(reading.placement)
    minute.acknowledgement = Counter(times_of(minute.acknowledgement)) + Counter(reading.acknowledgement)
    minute.oldest_unknown_s = max(minute.oldest_unknown_s, reading.oldest_unknown_s)
    minute.save()
