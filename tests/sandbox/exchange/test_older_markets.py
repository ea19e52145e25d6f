"""Neither the market's rules nor the example securities change what was there before them."""

from datetime import date, time
from types import SimpleNamespace

import pytest

from marketdata.hours import moment_us
from orders.gateway.fix import OrdStatus, OrdType, Side
from sandbox.exchange import journal
from sandbox.exchange.core import depository, inputs, prices
from sandbox.exchange.core.apply import apply
from sandbox.exchange.core.engine import Engine
from sandbox.exchange.core.state import OrderTerms, Request, Stage, State
from sandbox.exchange.demo import universe
from sandbox.exchange.demo.listing import Lister
from sandbox.exchange.demo.model_traders import ModelTraders
from sandbox.exchange.demo.pricer import Pricer
from tests.sandbox.exchange.harness import MONDAY


def opened(start):
    engine = Engine(State())
    sequencer = SimpleNamespace(
        state=engine.state, submit=lambda given: apply(engine, moment_us(MONDAY, time(9, 15)), given)
    )
    for given in (start, inputs.NewDay(MONDAY), *(inputs.SetStage(venue, Stage.OPEN) for venue in engine.state.venues)):
        sequencer.submit(given)
    Lister(sequencer, SimpleNamespace(engine=0, engines=1, still=False)).list_own()
    return sequencer


def paths():
    sequencer = opened(inputs.Start(0, still=False))
    config, state = SimpleNamespace(seed=1, scenario="", data=""), sequencer.state
    ModelTraders(sequencer, Pricer(sequencer, config)).step((), is_due=True)
    return {(token, state.instruments[token].key, each.last_price, each.volume) for token, each in state.boards.items()}


def test_the_examples_leave_the_tokens_and_seeded_paths_of_the_rest_alone(monkeypatch):
    with_examples = paths()
    monkeypatch.setattr(universe, "PRODUCTS", [each for each in universe.PRODUCTS if each.name != universe.IN_BAN])
    monkeypatch.setattr(universe, "EXAMPLES", {})
    assert paths() < with_examples


@pytest.mark.parametrize(("recorded", "status", "settlements"), [([4, 0, True], "0", 1), ([4, 0, True, True], "8", 2)])
def test_a_journal_from_before_the_rules_replays_without_them(recorded, status, settlements):
    batch = journal._decode_batch(journal.encode([1, 0, [(0, recorded)]]))
    sequencer = opened(batch.inputs[0][1])
    state = sequencer.state

    def place(key, side, price):
        listed = state.find(key)
        request = Request("S", "M", str(state.seq), "C1", listed.token, listed.venue, listed.symbol, side)
        sequencer.submit(inputs.NewOrder(request, OrderTerms(OrdType.LIMIT, listed.lot_size, price)))
        return state.today.by_id[state.last_order_id]

    assert place("NFO:NIFTY27JAN25000CE", Side.BUY, 2000_00).status == status
    sale = place("NSE:BGRENERGY-BE", Side.SELL, 400_00)
    sequencer.submit(inputs.FillOrder(sale.id, 1, 400_00))
    assert sale.status == OrdStatus.FILLED
    assert len(depository.awaited(state, prices.Closes(state))) == settlements


@pytest.mark.parametrize(("has_market_rules", "settled"), [(False, {"M:C1": {"INFY": 10}}), (True, {})])
def test_a_journal_from_before_the_calendar_settles_on_a_bank_holiday_as_it_did(has_market_rules, settled):
    state = State(day=date(2027, 2, 19), unsettled=[{"M:C1": {"INFY": 10}}], has_market_rules=has_market_rules)
    assert depository.settled(state) == settled
