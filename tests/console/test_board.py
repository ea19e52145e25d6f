from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.clock import IST
from common.monitoring.latency import BOUNDS_US
from console.board import objectives, record
from console.board.models import Incident, Minute, Second
from console.board.readings import Line, Owner, Reading, Scrape, happenings, percentile, take_metrics

START = int(datetime(2027, 1, 4, 10, tzinfo=IST).timestamp())
UNDER_100_MS, OVER_100_MS = BOUNDS_US.index(100_000), BOUNDS_US.index(100_000) + 1


def second(number, *, answers=True, is_open=True, **others):
    return Reading(at=START + number, is_open=is_open, owners=[Owner([0, 1], 1, 2.0 if answers else None)], **others)


def rms(started, orders, buckets=()):
    return Scrape(
        [
            ("process_start_time_seconds", {}, started),
            ("kite_orders_total", {}, orders),
            *(("kite_acknowledgement_seconds_bucket", {"le": bound}, count) for bound, count in buckets),
        ]
    )


def test_counts_are_of_the_second_even_across_a_restart():
    reading = Reading(at=1)
    earlier = {"rms": rms(1, 100, [("0.001", 5), ("+Inf", 6)]), "rms-2": rms(1, 900), "api": rms(1, 0)}
    now = {"rms": rms(1, 130, [("0.001", 7), ("+Inf", 11)]), "rms-2": rms(2, 4), "rms-3": rms(1, 5000), "api": None}
    take_metrics(reading, now, earlier)
    assert reading.orders == 34
    assert reading.acknowledgement == {0: 2, len(BOUNDS_US): 3}
    assert reading.restarted == ["rms-2"]
    assert reading.processes["api"] == "down"


@given(st.lists(st.integers(0, len(BOUNDS_US) - 1), min_size=1), st.sampled_from([50, 90, 99]))
def test_a_percentile_lies_in_the_bucket_of_the_true_one(buckets, percent):
    true_bucket = sorted(buckets)[-(-len(buckets) * percent // 100) - 1]
    found_us = percentile({bucket: buckets.count(bucket) for bucket in buckets}, percent) * 1000
    assert (BOUNDS_US[true_bucket - 1] if true_bucket else 0) - 50 <= found_us <= BOUNDS_US[true_bucket] + 50


def test_a_takeover_is_told_in_words():
    before = second(0, processes={"rms": "owner", "rms-2": "standby"}, lines={"A": Line(True, 200)})
    now = second(1, answers=False, processes={"rms": "down", "rms-2": "owner"}, lines={"A": Line(False, 200)})
    assert list(happenings(before, now)) == [
        "rms stopped answering",
        "rms-2 took over",
        "Down: line A",
        "The RMS of partition 0 and 1 more is not answering",
    ]


@pytest.mark.django_db
def test_five_minutes_of_trouble_open_an_incident_and_less_leaves_none():
    record.save([second(n, answers=False, span_s=10) for n in range(10, 300, 10)] + [second(330)])
    assert not Incident.objects.exists()

    # It works for a moment now and then, which does not start the five minutes again.
    record.save([second(n, answers=n % 100 == 50, span_s=10) for n in range(410, 700, 10)])
    assert Incident.objects.get().opened_at is None
    record.save([second(700, answers=False, span_s=10), second(710), second(740)])
    incident = Incident.objects.get()
    assert incident.started_at.timestamp() == START + 400
    assert incident.opened_at == incident.ended_at == incident.started_at + timedelta(minutes=5)
    assert incident.report_by.timestamp() == START + 400 + 7200
    assert incident.causes == {"The RMS of partition 0 and 1 more is not answering": 270}
    assert incident.timeline[-1] == [START + 700, "Trading was normal again"]


@pytest.mark.django_db
def test_trouble_outside_market_hours_is_no_incident_and_costs_no_availability():
    record.save([second(n, answers=False, is_open=False, span_s=20) for n in range(0, 400, 20)])
    assert not Incident.objects.exists()
    assert not Minute.objects.exists()


@pytest.mark.django_db
def test_objectives_are_judged_by_the_minute_and_saving_twice_counts_once():
    readings = [
        second(1, orders=1000, placement={UNDER_100_MS: 1000}),
        second(61, orders=10, placement={UNDER_100_MS: 9, OVER_100_MS: 1}, oldest_unknown_s=31),
        second(62, answers=False, price_age_s=1.3),
    ]
    record.save(readings)
    record.save(readings)
    minutes = list(Minute.objects.order_by("at"))
    assert [(each.orders, each.open_s, each.stopped_s) for each in minutes] == [(1000, 1, 0), (10, 2, 1)]
    assert [each.is_met for each in objectives.of_the_day(minutes, order_breaks=1)] == [False] * 4
    assert [each.is_met for each in objectives.of_the_day(minutes[:1], order_breaks=0)] == [True] * 4
    assert record.latest() == readings[-1]

    record.save([second(3700)])
    assert Second.objects.count() == 1


def test_availability_is_never_rounded_up_to_its_target():
    assert objectives.availability(open_s=20_000, stopped_s=2, period="today").is_met
    assert objectives.availability(open_s=19_999, stopped_s=2, period="today")[1:] == (
        False,
        "99.989%; stopped for 2 s",
    )
    assert objectives.availability(open_s=0, stopped_s=0, period="today").is_met is None
