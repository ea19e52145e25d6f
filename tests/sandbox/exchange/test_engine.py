"""Random days on the whole engine: its invariants, and that the journal gives it back byte for byte."""

import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orders.gateway.fix import OrdType, Side
from sandbox.exchange import journal
from sandbox.exchange.core import inputs, prices
from sandbox.exchange.core.apply import apply
from sandbox.exchange.core.engine import Engine, Report
from sandbox.exchange.core.quotes import quote
from sandbox.exchange.core.state import WHOLE_MARKET, Instrument, OrderTerms, Request, Stage, State
from sandbox.exchange.errors import ExchangeError
from tests.sandbox.exchange.harness import MONDAY

SHARE, FUTURE = 257, 258
VENUES = {SHARE: "NSE", FUTURE: "NFO"}


def opening():
    share = Instrument(SHARE, "NSE", "X", "X", "EQ", "NSE", 1, 1)
    future = Instrument(FUTURE, "NFO", "XFUT", "X", "FUT", "NFO-FUT", 1, 1, MONDAY + timedelta(days=400))
    for instrument in (share, future):
        instrument.listed_price, instrument.band_percent, instrument.freeze_quantity = 1000, 20, 100
        prices.set_previous_close(instrument, 1000)
    yield from (inputs.Start(0, True), inputs.NewDay(MONDAY), inputs.ListInstruments([share, future], {"X": 1}))
    yield from (inputs.SetStage(venue, Stage.OPEN) for venue in VENUES.values())


def random_inputs(state, chance, count):
    """Reads the state as it goes, so that most requests are about orders that exist."""

    def near(token):
        return state.instruments[token].previous_close + chance.randint(-4, 4)

    def terms(token):
        order_type = chance.choice([OrdType.LIMIT] * 6 + [OrdType.MARKET, OrdType.STOP, OrdType.STOP_LIMIT])
        price = near(token) if order_type in (OrdType.LIMIT, OrdType.STOP_LIMIT) else 0
        trigger = near(token) if order_type in (OrdType.STOP, OrdType.STOP_LIMIT) else 0
        return OrderTerms(
            order_type, chance.randint(1, 30), price, trigger, chance.choice([0, 0, 0, 4]), chance.random() < 0.1
        )

    yield from opening()
    for number in range(count):
        token, roll = chance.choice([SHARE, FUTURE]), chance.random()
        working = [order for order in state.today.by_id.values() if order.leaves]
        if roll < 0.55 or not working:
            side = chance.choice([Side.BUY, Side.SELL])
            request = Request("S", "M", str(number), chance.choice("abcde"), token, VENUES[token], "X", side)
            yield inputs.NewOrder(request, terms(token))
            continue
        first = chance.choice(working).request
        request = Request("S", "M", str(number), first.client, first.token, first.venue, "X", first.side)
        if roll < 0.70:
            yield inputs.Replace(request, first.cl_ord_id, terms(first.token))
        elif roll < 0.78:
            yield inputs.Cancel(request, first.cl_ord_id)
        elif roll < 0.83:
            yield inputs.Quotation(token, near(token), 1, [chance.randint(1, 9)] * 10, chance.randint(-5, 5))
        elif roll < 0.86:
            yield inputs.MovePrice(token, near(token), 1)
        elif roll < 0.94:
            stages = [Stage.OPEN] * 9 + [Stage.CALL] * 3 + [Stage.CALL_LIMITS, Stage.BUFFER, Stage.CLOSING_CALL]
            yield inputs.SetStage(VENUES[token], chance.choice(stages))
        elif roll < 0.95:
            yield inputs.Halt(chance.choice([token, WHOLE_MARKET]))
        elif roll < 0.995:
            yield from [inputs.Reopen(halted, state.time_us + chance.randint(1, 9)) for halted in state.halts]
            yield inputs.Tick()
        else:
            yield from (inputs.SetStage(venue, Stage.CLOSED) for venue in VENUES.values())
            yield inputs.NewDay(state.day + timedelta(days=1))
            yield from (inputs.SetStage(venue, Stage.OPEN) for venue in VENUES.values())


def check_invariants(state):
    filled = Counter()
    for fill in state.today.fills:
        filled[fill.order_id] += fill.quantity
    resting = {}
    for token, board in state.boards.items():
        public = quote(state, state.instruments[token])
        if state.stage(state.instruments[token]) is Stage.OPEN:
            assert all(level[0] for level in public.bids + public.asks)
            assert not public.bids or not public.asks or public.bids[0][0] < public.asks[0][0]
            assert all(trigger > board.last_price for trigger, _ in board.buy_stops)
            assert all(-trigger < board.last_price for trigger, _ in board.sell_stops)
        resting |= {entry.id: entry.shown + entry.hidden for entry in board.book.entries.values()}
        resting |= {each: state.today.by_id[each].leaves for _, each in board.buy_stops + board.sell_stops}
    for order in state.today.by_id.values():
        assert order.filled == filled[order.id] <= order.terms.quantity
        assert order.leaves == resting.get(order.id, 0)
    positions = [held.get(FUTURE, 0) for held in state.positions.values()]
    assert sum(positions) == 0
    assert quote(state, state.instruments[FUTURE]).open_interest == sum(each for each in positions if each > 0)


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_books_never_stay_crossed_and_quantity_is_conserved(seed):
    engine = Engine(State())
    for time_us, each in enumerate(random_inputs(engine.state, Random(seed), 250)):
        apply(engine, time_us, each)
        if time_us > 3:
            check_invariants(engine.state)
    sides = {}
    for report in engine.outputs:
        if isinstance(report, Report) and report.trade_number:
            order = report.order
            sides.setdefault(report.trade_number, []).append((order.request.side, order.owner, report.fill_quantity))
            better_by = (order.terms.price - report.fill_price) * (1 if order.request.side == Side.BUY else -1)
            assert better_by >= 0 or not order.terms.price
    for one, other in (pair for pair in sides.values() if len(pair) > 1):
        assert (one[0] != other[0], one[1] != other[1], one[2] == other[2]) == (True, True, True)


def write_journal(folder, seed, count, snapshot_every=0, keep_bytes=2**30):
    """Returns the encoded state and outputs after each input."""
    journal.try_lock(folder).close()
    reader = journal.Reader(folder)
    writer, state, history = journal.Writer(folder, reader, keep_bytes), reader.engine.state, {}
    for time_us, each in enumerate(random_inputs(state, Random(seed), count)):
        engine = Engine(state)
        apply(engine, time_us, each)
        writer.append(journal.Batch(state.seq, state.seq - 1, [(time_us, each)]))
        history[state.seq] = journal.encode(state), [each for each in engine.outputs if isinstance(each, Report)]
        if snapshot_every and state.seq % snapshot_every == 0:
            writer.begin_file(journal.Snapshot(state, history[state.seq][1]))
    writer.close()
    return history


def replayed(folder, seq=None):
    reader = journal.Reader(folder, seq)
    journal.verify(folder)
    reader.catch_up()
    return reader


@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_a_snapshot_and_the_journal_give_every_state_and_report_again(seed):
    with tempfile.TemporaryDirectory() as name:
        for seq, (state, reports) in write_journal(Path(name), seed, 150, snapshot_every=37).items():
            reader = replayed(Path(name), seq)
            assert journal.encode(reader.engine.state) == state
            assert [each for each in reader.unsent if isinstance(each, Report) and each.seq == seq] == reports


def test_a_last_record_torn_anywhere_is_dropped_and_written_over(tmp_path):
    history = write_journal(tmp_path, 1, 20)
    (path,), last = journal.files(tmp_path), max(history)
    whole = path.read_bytes()
    start = whole.rindex(b"\xf5KJ1")
    for length in range(start, len(whole)):
        for padding in (b"", bytes(100)):
            if (torn := whole[:length] + padding).startswith(whole):
                continue
            path.write_bytes(torn)
            assert journal.encode(replayed(tmp_path).engine.state) == history[last - 1][0]
    writer = journal.Writer(tmp_path, replayed(tmp_path), 0)
    writer.append(journal.Batch(last, 0, [(99, inputs.Tick())]))
    writer.close()
    assert replayed(tmp_path).engine.state.time_us == 99


def test_damage_anywhere_else_is_refused(tmp_path):
    write_journal(tmp_path, 1, 20, snapshot_every=18)
    older, newest = journal.files(tmp_path)
    for path, end in ((older, older.stat().st_size), (newest, newest.read_bytes().rindex(b"\xf5KJ1"))):
        whole = path.read_bytes()
        for place in range(0, end, 7):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x40]) + whole[place + 1 :])
            with pytest.raises(ExchangeError, match=f"{path.name} is damaged at byte"):
                replayed(tmp_path)
        path.write_bytes(whole)


def test_a_missing_record_is_refused(tmp_path):
    write_journal(tmp_path, 1, 20)
    (path,) = journal.files(tmp_path)
    records = path.read_bytes().split(b"\xf5KJ1")
    path.write_bytes(b"\xf5KJ1".join(records[:10] + records[11:]))
    with pytest.raises(ExchangeError, match="input 9 is missing"):
        replayed(tmp_path)


def test_old_files_are_removed(tmp_path):
    history = write_journal(tmp_path, 1, 200, snapshot_every=20, keep_bytes=20_000)
    assert sum(path.stat().st_size for path in journal.files(tmp_path)[:-1]) <= 20_000
    assert journal.encode(replayed(tmp_path).engine.state) == history[max(history)][0]
    with pytest.raises(ExchangeError, match="now begins at sequence number"):
        replayed(tmp_path, 5)
