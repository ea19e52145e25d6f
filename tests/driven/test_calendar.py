"""The broker and the exchange keep one calendar, through a loaded holiday, MCX's evening and a Sunday session."""

import pytest

from tests.driven.test_end_of_day import Client, close
from tests.stack.support import started, succeed

CRUDE = "MCX:CRUDEOIL26NOVFUT"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still", "--first-day", "2026-11-06") as stack:
        yield stack


@pytest.mark.timeout(600)
def test_a_week_with_muhurat_mcxs_evening_and_an_election(stack, market, tmp_path):
    investor, hedger = Client(stack, market, 0), Client(stack, market, 1)
    investor.trade(10, "NSE:INFY", "CNC")
    hedger.trade(1, CRUDE, "NRML")
    investor.trade(400, "NFO:INFY26NOVFUT", "NRML")  # carried over the day on which only MCX trades
    close(stack, market)

    assert market.next_day()["market_time"].startswith("2026-11-08 18:15")
    for quantity in (5, -5):  # long after the usual cut-off
        investor.trade(quantity, "NSE:TCS", "MIS")
    close(stack, market)
    assert investor.holdings()["INFY"] == (100, 10)  # nothing settles on a Sunday

    market.next_day()
    close(stack, market)
    assert investor.holdings()["INFY"] == (110, 0)

    market.skip_to("2026-11-10 17:00")
    assert "NSE is closed" in investor.rejection()
    before = hedger.ledger_cash
    hedger.trade(1, CRUDE, "NRML", above=10)
    close(stack, market)
    assert 0 < 1000 - (hedger.ledger_cash - before) < 200  # ₹10 on the first lot's 100 barrels, less charges

    market.next_day()
    (tmp_path / "holidays.csv").write_text("date,description\n2026-11-12,Election\n")
    succeed(stack, "load", "holidays", tmp_path / "holidays.csv")
    investor.trade(1, "NSE:INFY", "CNC")
    close(stack, market)
    assert market.next_day()["trading_date"] == "2026-11-13"
    close(stack, market)
    assert investor.holdings()["INFY"] == (111, 0)
