"""The model's paths: that they depend on the seed and the time alone, and look like a market's."""

import random
from datetime import date, time, timedelta

import numpy as np
import pytest

from benchmarks.market_model import days, premiums
from marketdata.calendar import Calendar, CalendarEntry, DayKind
from sandbox.exchange.demo import pricing, universe
from sandbox.market_model.assets import Security
from sandbox.market_model.charts import Charts, Traded
from sandbox.market_model.parameters import FITTED
from sandbox.market_model.scenario import second_of
from tests.sandbox.market_model.support import (
    INFY,
    MONDAY,
    MONTHLY,
    NIFTY,
    TUESDAY,
    VIX,
    at,
    build,
    option,
    whole_day,
)

SECURITIES = [
    NIFTY,
    VIX,
    INFY,
    Security("BANKNIFTY", is_index=True),
    Security("UNHEARDOF", spot=420),
    Security("GOLD", "MCX", "FUT", date(2027, 2, 5)),
    Security("USDINR", "CDS", "FUT", date(2027, 1, 27)),
    option(25_000, "CE", MONTHLY),
    option(1500, "PE", MONTHLY, "INFY"),
]
OPEN_S = second_of(MONDAY, "09:15")


@pytest.fixture(scope="module")
def model():
    return build()


def test_a_price_depends_on_the_seed_and_not_on_what_was_asked_before(model):
    chance = random.Random(1)
    questions = [(chance.choice(SECURITIES), OPEN_S + chance.randrange(-(10**6), 10**6)) for _ in range(40)]
    answers = [model.price(*each) for each in questions]
    again, other = build(), build(seed=2)
    assert [again.price(*each) for each in reversed(questions)] == answers[::-1]
    assert all(other.price(*each) != answer for each, answer in zip(questions, answers, strict=True))


@pytest.mark.parametrize("security", SECURITIES)
def test_paths_prices_and_candles_agree(model, security):
    first_s, last_s = second_of(MONDAY, "14:00"), second_of(TUESDAY, "10:00")
    path = model.path(security, first_s, last_s)
    places = random.Random(1).sample(range(len(path)), 50)
    assert [model.price(security, first_s + place) for place in places] == pytest.approx(path[places], rel=1e-12)

    minutes = model.minutes(security, MONDAY)
    place = list(minutes.start_s).index(first_s)
    assert [each[place] for each in minutes[1:5]] == [path[0], path[:60].max(), path[:60].min(), path[59]]
    assert minutes.close[-1] == model.previous_close(security, TUESDAY)
    assert model.minutes(security, MONDAY, step_s=15).open == pytest.approx(minutes.open, rel=1e-3)


def test_prices_begin_at_their_listed_closes_hold_overnight_and_open_with_a_gap(model):
    closes = [model.previous_close(each, MONDAY) for each in SECURITIES[:5]]
    assert closes == pytest.approx([25_000, 14, 1500, 57_000, 420])
    friday = MONDAY + timedelta(days=4)
    assert at(model, NIFTY, "15:30", friday) == at(model, NIFTY, "12:00", friday + timedelta(days=1))
    assert at(model, NIFTY, "09:00") == at(model, NIFTY, "09:15") != pytest.approx(25_000, abs=1)


def test_a_special_session_of_odd_length_runs_from_its_open_to_its_close():
    sunday = date(2027, 1, 10)
    special = CalendarEntry("NSE", sunday, DayKind.SPECIAL, opens=time(18), closes=time(19, 2, 7))
    model = pricing.build(1, MONDAY, Calendar((special,)))
    for security in INFY, option(25_000, "CE", MONTHLY):
        minutes = model.minutes(security, sunday)
        assert (len(minutes.open), minutes.start_s[0]) == (63, second_of(sunday, "18:00"))
        assert minutes.close[-1] == model.previous_close(security, sunday + timedelta(days=1))


@pytest.mark.parametrize("scenario", ["", "crash", "locked-share"])
def test_every_index_is_its_members_added_up(scenario):
    model = build(scenario=scenario)
    for index in filter(lambda each: each.members, universe.cash_market()):
        shares = {Security(key.removeprefix("NSE:")): units for key, units in index.members.items()}
        value = sum(whole_day(model, share) * units for share, units in shares.items())
        first = sum(model.first_close(share.name) * units for share, units in shares.items())
        level = whole_day(model, Security(pricing.asset_name(index.symbol), is_index=True))
        misses = abs(value / first * index.listed_price / 100 / level - 1)
        assert (misses[::15].max() < 1e-9, misses.max() < 1e-3) == (True, True)


def test_days_have_fat_tails_and_volatility_that_clusters_and_rises_as_prices_fall(model):
    dates = [model.sessions("NSE").day(number) for number in range(-1000, 4000)]
    nifty, vix, infy = (np.diff(np.log(model.sketched_days(each, dates).close)) for each in (NIFTY, VIX, INFY))
    assert 0.12 < nifty.std() * 250**0.5 < 0.22
    assert (abs(nifty) > 4 * nifty.std()).sum() > 5  # a normal distribution would give 0.3
    assert np.corrcoef(abs(nifty[1:]), abs(nifty[:-1]))[0, 1] > 0.08
    assert abs(np.corrcoef(nifty[1:], nifty[:-1])[0, 1]) < 0.05
    assert np.corrcoef(nifty, vix)[0, 1] < -0.45
    assert 0.4 < np.corrcoef(nifty, infy)[0, 1] < 0.8


def test_books_are_wider_and_thinner_under_stress(model):
    noon_s, crash = second_of(MONDAY, "13:00"), build(scenario="crash")
    calm, wild = ([each.depth(INFY, noon_s + step, 1500, 0.05, 1) for step in range(20)] for each in (model, crash))
    assert wild[0].step_ticks > 2 * calm[0].step_ticks
    assert sum(sum(each.lots) for each in wild) < 0.7 * sum(sum(each.lots) for each in calm)


def test_a_chart_shows_nothing_of_the_future_and_follows_rescalings_bands_and_halts(model):
    charts, now_s, path = Charts(model), OPEN_S + 605, whole_day(model, INFY)
    traded = Traded(INFY._replace(spot=1500), 1, ((OPEN_S + 120, 1.05),), ((OPEN_S + 299, OPEN_S + 420),))
    assert not len(charts.minutes(traded, MONDAY, MONDAY, OPEN_S - 1).whole().open)

    minutes = charts.minutes(traded, MONDAY, MONDAY, now_s)
    assert list((minutes.start_s - OPEN_S) // 60) == [0, 1, 2, 3, 4, 7, 8, 9, 10]
    assert minutes.open[1:3] == pytest.approx([path[60], path[120] * 1.05])
    assert [minutes.high[-1], minutes.close[-1]] == pytest.approx([path[600:606].max() * 1.05, path[605] * 1.05])
    assert charts.minutes(traded._replace(bands_today=(1450, 1550)), MONDAY, MONDAY, now_s).high.max() == 1550
    assert charts.minutes(traded._replace(band=0.02), MONDAY, TUESDAY, now_s).high.max() == pytest.approx(1530)


def test_the_model_is_near_nses_history_and_premiums(shared):
    history = days.read(shared("market-data"))
    market = days.figures(history.prices, history.vixes)
    ours = dict(zip(market, days.modelled(FITTED).mean(axis=0), strict=True))
    clustering = "Correlation of a move's size with the next"
    assert ours.pop(clustering) == pytest.approx(market.pop(clustering), abs=0.15)
    assert ours == pytest.approx(market, rel=0.25)
    assert premiums.median_error(premiums.read(shared("market-data"), history), FITTED) < 30
