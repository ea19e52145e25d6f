from collections import Counter

import pytest

from orders.commands import Verb
from orders.gateway.relay import Relay
from orders.rms.core import guards
from orders.rms.core.account import Account
from orders.rms.core.cancelling import OWN_REASONS
from orders.rms.core.cover import Covers
from orders.rms.core.routing import Router
from orders.states import Event, State
from sandbox.simulation import ViolationError
from sandbox.simulation.broker import Rms
from sandbox.simulation.world import ORDER_FAULTS, World

SEEDS = range(300)


def play_all(rms_kind=Rms):
    return sum((World(seed, rms_kind).play() for seed in SEEDS), Counter())


def test_the_invariants_hold_through_every_fault_and_kind_of_event():
    covered = play_all()
    assert {*ORDER_FAULTS, *Event, State.NOT_PLACED, *OWN_REASONS} - covered.keys() == {Event.RELEASED}


def test_a_seed_replays_exactly():
    first, second = World(7), World(7)
    assert first.play() == second.play()
    assert first.database.events == second.database.events != []


def test_it_catches_sending_before_sent_is_committed():
    class Hasty(Rms):
        def start_commit(self, batch, replies):
            self.release(batch, [])
            batch.instructions.clear()
            super().start_commit(batch, replies)

    with pytest.raises(ViolationError, match="before SENT was committed"):
        play_all(Hasty)


def test_it_catches_resending_an_unknown_order(monkeypatch):
    instruct = Router._instruct

    def resend(router, verb, order, line):
        instruct(router, Verb.NEW if order.state is State.UNKNOWN else verb, order, line)

    monkeypatch.setattr(Router, "_instruct", resend)
    with pytest.raises(ViolationError, match="sent twice"):
        play_all()


def test_it_catches_booking_a_fill_twice(monkeypatch):
    book = Account.fill

    def book_and_forget(account, *arguments):
        book(account, *arguments)
        account.trades.clear()

    monkeypatch.setattr(Account, "fill", book_and_forget)
    with pytest.raises(ViolationError, match=r"booked twice|overfilled"):
        play_all()


def test_it_catches_a_gateway_that_obeys_an_earlier_owner(monkeypatch):
    instruct = Relay.instruct

    def obey_anyone(relay, owner, instruction):
        instruct(relay, next(iter(relay._owners.values())), instruction)

    monkeypatch.setattr(Relay, "instruct", obey_anyone)
    with pytest.raises(ViolationError, match=r"told that it was over|NOT_PLACED, yet"):
        play_all()


def test_it_catches_a_stop_leg_that_is_not_replaced(monkeypatch):
    monkeypatch.setattr(Covers, "follow_leg", lambda *_: None)
    with pytest.raises(ViolationError, match=r"have a stop, not all filled|too small|astray"):
        play_all()


def test_it_catches_an_order_taking_the_position_from_under_a_reduce_only_one(monkeypatch):
    monkeypatch.setattr(guards, "objection_to_excess", lambda *_: None)
    with pytest.raises(ViolationError, match="opened a position"):
        play_all()
