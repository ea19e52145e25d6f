"""The model's futures and options, and the chains that list them."""

from collections import Counter
from datetime import date

import numpy as np
import pytest

from marketdata.calendar import USUAL_WEEK
from sandbox.exchange.demo import universe
from sandbox.market_model.assets import Security
from sandbox.market_model.chain import weekly_expiries
from sandbox.market_model.parameters import DAILY_CARRY
from tests.sandbox.market_model.support import (
    MONDAY,
    MONTHLY,
    NIFTY,
    TUESDAY,
    at,
    build,
    option,
    straddle_profit,
    whole_day,
)


@pytest.fixture(scope="module")
def model():
    return build()


@pytest.mark.parametrize("seed", [1, 2])
def test_a_short_straddle_over_200_days_is_a_fair_bet(seed):
    model = build(seed)
    days = [model.sessions("NSE").day(number) for number in range(200)]
    results = [straddle_profit(model, day, next(weekly_expiries("NFO", day, USUAL_WEEK))) for day in days]
    profits, premiums = np.array(results).T
    assert abs(profits.mean()) < 2.5 * profits.std() / 200**0.5 < 0.05 * premiums.mean()
    assert 0.5 < (profits > 0).mean() < 0.72
    assert -profits.min() > profits.max()


@pytest.mark.parametrize("scenario", ["", "crash"])
@pytest.mark.parametrize("expiry", [TUESDAY, MONTHLY, date(2030, 6, 25)])
def test_a_chain_offers_no_arbitrage(scenario, expiry):
    model, strikes = build(scenario=scenario), np.arange(20_000, 30_001, 250)
    calls, puts, later = (
        np.array([at(model, option(strike, kind, day), "13:00") for strike in strikes])
        for kind, day in (("CE", expiry), ("PE", expiry), ("CE", expiry.replace(month=expiry.month + 1)))
    )
    future = at(model, Security("NIFTY", "NFO", "FUT", expiry), "13:00")
    discount = np.exp(-DAILY_CARRY * model.sessions("NSE").number(expiry))
    assert calls - puts == pytest.approx((future - strikes) * discount, abs=1e-6)
    assert min(puts.min(), -np.diff(calls).max(), np.diff(calls, 2).min(), (later - calls).min()) > -1e-6


def test_puts_are_dearer_than_calls_and_stress_lifts_near_options_most(model):
    future = at(model, Security("NIFTY", "NFO", "FUT", MONTHLY), "12:00")
    put, call = (
        at(model, option(future * away, kind, MONTHLY), "12:00") for away, kind in ((0.95, "PE"), (1.05, "CE"))
    )
    assert put > 1.2 * call

    def straddles(market):
        spot = at(market, NIFTY, "15:00")
        return [at(market, option(spot, "PE", day), "15:00") / spot for day in (MONTHLY, date(2027, 12, 28))]

    near, far = np.divide(straddles(build(scenario="volatility-spike")), straddles(model))
    assert near > 1.8 > far > 1


def test_expiring_contracts_end_at_the_average_of_the_last_half_hour(model):
    average = whole_day(model, NIFTY, TUESDAY)[-1801:-1].mean()
    contracts = Security("NIFTY", "NFO", "FUT", TUESDAY), option(24_000, "CE"), option(24_000, "PE")
    assert [at(model, each, "15:30", TUESDAY) for each in contracts] == pytest.approx([average, average - 24_000, 0])


def test_an_options_past_agrees_with_its_underlyings(model):
    day = date(2026, 12, 29)
    index = model.minutes(NIFTY, day, step_s=15).close
    strike = round(index.mean(), -2)
    call, put, deep = (
        model.minutes(option(*terms), day, step_s=15).close
        for terms in ((strike, "CE"), (strike, "PE"), (strike + 600, "PE"))
    )
    assert np.corrcoef(np.diff(index), np.diff(call))[0, 1] > 0.9
    assert np.corrcoef(np.diff(index), np.diff(put))[0, 1] < -0.9
    assert (deep > strike + 600 - index - 40).all()  # less a week's interest on the strike


def test_niftys_chain_is_as_wide_as_nses_and_follows_the_index():
    def calls(spot, day=MONDAY):
        listed = list(universe.contracts(universe.PRODUCTS[0], day, spot, USUAL_WEEK))
        assert len({each.symbol for each in listed}) == len(listed)
        return [each for each in listed if each.kind == "CE"]

    by_expiry = Counter(each.expiry for each in calls(25_000))
    assert (len(by_expiry), by_expiry[TUESDAY], by_expiry[MONTHLY]) == (18, 91, 91)
    assert {"NIFTY2710521250CE", "NIFTY2710523500CE", "NIFTY27DEC24000CE"} <= {each.symbol for each in calls(23_500)}
    assert calls(22_500, date(2025, 3, 12))[0].expiry == date(2025, 3, 13)
