"""The loader by itself: what it holds back, what it reads, and when it lets go."""

import asyncio

import pytest
from msgspec.structs import replace

from orders.model.commands import Cancel, Request
from risk.carried import Carried
from rms.loader import Loader, LoadResult
from tests.rms.desk import CLIENT, CONTRACTS, TODAY, Desk


class Harness:
    """Each read waits until the test calls `finish_read`."""

    def __init__(self):
        self.desk, self.applied, self.reads = Desk(), [], []
        self._go = asyncio.Semaphore(0)
        self.loader = Loader(self.desk.engine, lambda command, sender: self.applied.append(sender), self._fetch)

    async def _fetch(self, wanted, day):
        self.reads.append(wanted)
        await self._go.acquire()
        desk, posted = self.desk, wanted.balances
        return LoadResult(
            [replace(desk.stored(), client_id=each) for each in wanted.accounts],
            [desk.stored() for _ in wanted.restated],
            dict.fromkeys(posted, desk.balances),
            dict.fromkeys(posted, desk.carried.revision),
            [],
            [],
            {name: CONTRACTS[name] for name in wanted.listed},
            [],
            desk.terms,
            dict.fromkeys(wanted.profiles, desk.profile),
        )

    def receive(self, label, client_id=CLIENT, action=None):
        command = Request(client_id, 1, False, label, 60, self.desk.now_us, action or self.desk.ticket())
        if self.loader.is_ready_for(command):
            self.applied.append(label)
        else:
            self.loader.park(command, label)

    async def finish_read(self):
        self._go.release()
        await settle()

    def take_batch(self):
        return self.desk.engine.take_batch(self.desk.now_us)


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


@pytest.fixture
async def harness():
    harness = Harness()
    task = asyncio.create_task(harness.loader.run())
    yield harness
    assert task.cancel(), task.exception()


async def test_a_new_accounts_commands_wait_in_order_and_hold_up_no_other_client(harness):
    harness.receive("first", "AB0002")
    harness.receive("second", "AB0002")
    harness.receive("another's")
    await settle()
    assert (harness.applied, harness.reads[0].accounts) == (["another's"], {"AB0002"})
    await harness.finish_read()
    assert (harness.applied, len(harness.reads)) == (["another's", "first", "second"], 1)


async def test_a_command_that_arrives_during_a_read_gets_a_read_of_its_own_if_it_needs_one(harness):
    harness.receive("first", "AB0002")
    await settle()
    harness.receive("cancel", "AB0002", Cancel(7))
    await harness.finish_read()
    assert (harness.applied, harness.reads[1].orders) == (["first"], {7})
    await harness.finish_read()
    assert harness.applied == ["first", "cancel"]


async def test_a_posting_is_read_before_the_clients_next_command(harness):
    harness.desk.balances = replace(harness.desk.balances, cash_paise=5)
    harness.loader.refresh_balances(CLIENT)
    harness.receive("order")
    assert harness.applied == []
    await harness.finish_read()
    assert (harness.applied, harness.desk.portfolio.available_paise) == (["order"], 5)


async def test_rates_that_change_during_a_read_are_read_again_before_any_order(harness):
    harness.loader.forget_rates()
    harness.receive("order")
    await settle()
    harness.loader.forget_rates()
    await harness.finish_read()
    assert harness.applied == []
    await harness.finish_read()
    assert harness.applied == ["order"]


async def test_a_closed_account_is_rebuilt_only_once_the_batch_that_was_gathering_is_acknowledged(harness):
    loader, in_flight = harness.loader, harness.take_batch()
    harness.desk.carried = Carried(TODAY, revision=1)
    loader.refresh_balances(CLIENT)
    harness.receive("order")
    await harness.finish_read()
    gathered = harness.take_batch()

    for _ in range(3):
        loader.follow_commit(in_flight.awaited_by)
        await settle()
    assert (harness.applied, len(harness.reads)) == ([], 1)
    loader.follow_commit(gathered.awaited_by)
    await harness.finish_read()
    assert (harness.reads[1].restated, harness.applied) == ({CLIENT}, ["order"])
    assert harness.desk.portfolio.assets.revision == 1


async def test_an_account_is_not_called_short_while_its_posting_is_being_read(harness):
    desk = harness.desk
    desk.trade("BUY", 300, 1500, "MIS")
    desk.balances = replace(desk.balances, cash_paise=10**8)
    harness.loader.refresh_balances(CLIENT)
    desk.move(1400)
    await harness.finish_read()
    desk.wait(1)
    assert desk.notices() == []
