from datetime import date

import pytest

from risk.margin.account import Margins
from risk.margin.risk_parameters import MissingParameters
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
