"""The RMS's loop, when applying a command raises after it has changed memory."""

import asyncio
import time
from contextlib import suppress

import pytest

from orders.model.commands import FundsQuery, Request
from orders.model.disputed import DisputeStatus
from orders.model.numbering import PARTITIONS
from orders.model.records import DisputedReport
from orders.model.states import State
from rms.engine import reports
from rms.engine.placing import OrderPlacer
from rms.failures import ReloadError
from rms.server import Clock, Peer, Server
from tests.rms.desk import CLIENT, Desk
from tests.rms.test_report_checks import fill_of


class Store:
    def __init__(self):
        self.commits = []

    async def commit(self, rows):
        self.commits += [rows] * (rows.usual is not None)
        return True

    async def heartbeat(self):
        return None


def serve(desk, commands, suspects=frozenset()):
    """Returns what was committed, and the suspects if the server asked for a reload."""

    async def run():
        clock = Clock(lambda: desk.now_us, time.monotonic)
        server = Server(desk.engine, store, frozenset(range(PARTITIONS)), clock, suspects=suspects)
        peer = Peer(server)
        for number, command in enumerate(commands, 1):
            server.receive(peer, number, command)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(server.commit_batches(), 0.5)
        except ReloadError as reload:
            return reload.suspects

    store = Store()
    found = asyncio.run(run())
    return store.commits, found


def reload(desk, commits):
    desk.restart()
    kept = [row for rows in commits for row in rows.rare if isinstance(row, DisputedReport)]
    desk.engine.disputes.follow({CLIENT: {row.digest: DisputeStatus(row.kind, is_open=True) for row in kept}})
    return kept


def raising_after(function, is_poison):
    def wrapped(*arguments):
        result = function(*arguments)
        return 1 / 0 if is_poison(arguments[-1]) else result

    return wrapped


def test_a_report_that_raises_commits_nothing_but_itself_and_is_not_tried_again(monkeypatch):
    desk = Desk()
    good, bad = (fill_of(desk.open(), number) for number in ("T1", "BAD"))
    monkeypatch.setattr(reports, "handle", raising_after(reports.handle, lambda report: report is bad))
    commits, suspects = serve(desk, [good, bad])
    (kept,) = reload(desk, commits)
    assert ([rows.trades for rows in commits], suspects) == ([[]], frozenset())
    assert (kept.order_id, "ZeroDivisionError" in kept.cause) == (bad.order_id, True)

    desk.apply(good), desk.apply(bad)
    assert [trade.trade_number for trade in desk.trades] == ["T1"]
    assert desk.order(desk.place()).code == "REPORT_DISPUTED"


def test_a_report_whose_batch_cannot_be_taken_is_found_among_the_others(monkeypatch):
    desk = Desk()
    fills = [fill_of(desk.open(), number) for number in ("T1", "BAD", "T3")]

    def break_machine():
        take = desk.engine.take_batch

        def take_batch(now_us):
            batch = take(now_us)
            is_bad = any(trade.trade_number == "BAD" for each in batch.changes.values() for trade in each.trades)
            return 1 / 0 if is_bad else batch

        monkeypatch.setattr(desk.engine, "take_batch", take_batch)

    break_machine()
    commits, suspects = serve(desk, fills)
    assert (reload(desk, commits), len(suspects)) == ([], 3)
    break_machine()
    commits, _ = serve(desk, fills, suspects)
    assert [trade.trade_number for rows in commits for trade in rows.trades] == ["T1"]
    assert [row.order_id for row in reload(desk, commits)] == [fills[1].order_id]


@pytest.mark.parametrize(("failures", "next_place"), [(1, State.SENT), (3, "REQUEST_FAILED")])
def test_a_client_cannot_keep_making_the_rms_reload(monkeypatch, failures, next_place):
    desk, commits = Desk(), []
    resting = desk.open()
    monkeypatch.setattr(OrderPlacer, "place", raising_after(OrderPlacer.place, lambda place: place.quantity < 5))
    for quantity in range(1, failures + 1):
        commits += serve(desk, [Request(CLIENT, 1, False, "k", 60, desk.now_us, desk.ticket(quantity=quantity))])[0]
        reload(desk, commits)
    assert desk.place(quantity=1).code == "REQUEST_FAILED"
    placed = desk.place(quantity=9)
    assert (desk.order(placed).state if isinstance(placed, int) else placed.code) == next_place
    assert desk.cancel(resting).order_id == resting
    assert desk.apply(FundsQuery(CLIENT)).close_only is None
