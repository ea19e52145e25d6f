from datetime import date, time, timedelta

import pytest

from marketdata.hours import moment_us
from marketdata.selectors import last_trading_days
from risk.margin.account import Margins
from risk.margin.risk_parameters import EXPIRING_TIER, MissingParameters
from risk.vocabulary import Product, Side
from tests.risk.rates import INSTRUMENTS, TODAY, list_instruments, load, terms

NAMES = [f"{cells[-1]}:{cells[2]}" for cells in (row.split(",") for row in INSTRUMENTS)]


@pytest.fixture
def sandbox(db, settings, tmp_path):
    settings.VENUE = "tests.venues.WithMadeUpRates"
    list_instruments(tmp_path)


@pytest.mark.parametrize("day", [TODAY, date(2027, 6, 1)])
def test_in_a_sandbox_every_instrument_has_a_margin_even_from_an_old_file(sandbox, day):
    for name in NAMES:
        assert Margins().try_hold(terms(name, day), Product.MIS, Side.SELL, 1, 100_000, 0) > 0, name


def test_loaded_rates_win_and_never_offset_made_up_ones(sandbox, settings, tmp_path):
    made_up = {name: terms(name) for name in NAMES}
    for kind in ("var", "span"):
        load(tmp_path, kind)
    mixed = {name: terms(name) for name in NAMES}
    settings.VENUE = "sandbox.adapter.SimulatedVenue"
    for name in NAMES:
        assert mixed[name] == (made_up[name] if isinstance(terms(name), MissingParameters) else terms(name))
    assert mixed["NSE:RISKY-BE"].intraday_rate == 275_500
    assert mixed["NFO:NIFTY26NOV1300CE"].group != mixed["NFO:NIFTY26NOVFUT"].group


@pytest.mark.parametrize(("venue", "stops"), [("NFO", None), ("CDS", time(12, 30)), ("MCX", None)])
def test_on_its_last_day_a_future_offsets_nothing_and_may_stop_trading_early(sandbox, venue, stops):
    name = next(each for each in NAMES if each.startswith(venue) and each.endswith("FUT") and "INFY" not in each)
    expiry = terms(name).contract.expiry
    (last_day,) = last_trading_days([(venue, expiry)]).values()
    before, then = terms(name, last_day - timedelta(days=7)), terms(name, last_day)
    assert (before.risk.tier != EXPIRING_TIER, before.stops_trading_us) == (True, 0)
    assert (then.risk.tier, then.stops_trading_us) == (EXPIRING_TIER, moment_us(last_day, stops) if stops else 0)
