"""No caller takes more than its share of a gate."""

import asyncio
import json
import random
import threading
from collections import Counter

import pytest
from asgiref.testing import ApplicationCommunicator

from common.errors import ApiError, UnavailableError
from common.http import hot
from common.http.budgets import MAX_WAIT_S, TimeBudget
from common.http.gates import AdmissionGate, CallerLimit
from common.http.hot import HotRoutes, Route
from common.http.wsgi import ThreadedWsgi
from tests.common.gates import always


async def settle():
    for _ in range(8):
        await asyncio.sleep(0)


class Visits:
    def __init__(self, **limits):
        self.gate = AdmissionGate("tests", **limits)
        self.inside, self.entered, self.refused, self.tasks = [], [], [], []

    async def arrive(self, callers, until_gone=None):
        self.tasks += [asyncio.create_task(self._visit(caller, until_gone)) for caller in callers]
        await settle()

    async def _visit(self, caller, until_gone):
        try:
            await self.gate.enter(caller, until_gone)
        except ApiError as error:
            self.refused.append((caller, error.status, error.code))
        else:
            self.inside.append(caller)
            self.entered.append(caller)

    async def finish(self, count=1, used_s=0):
        for _ in range(count):
            self.gate.leave(self.inside.pop(0), used_s)
            await settle()


async def test_a_gate_runs_some_queues_some_and_refuses_the_rest():
    visits = Visits(running=2, waiting=1)
    await visits.arrive("abcd")
    assert (visits.inside, visits.refused) == (["a", "b"], [("d", 503, "OVERLOADED")])
    await visits.finish()
    assert visits.inside == ["b", "c"]


async def test_a_caller_past_its_share_is_refused_while_others_walk_in():
    visits = Visits(running=4, waiting=100, share=CallerLimit(2, 3))
    await visits.arrive("aaaaaab")
    assert (visits.inside, visits.refused) == (["a", "a", "b"], [("a", 429, "RATE_LIMITED")])


async def test_a_gate_that_others_have_filled_does_not_blame_a_newcomer():
    visits = Visits(running=2, waiting=0, share=CallerLimit(1, 0))
    await visits.arrive("abca")
    assert visits.refused == [("c", 503, "OVERLOADED"), ("a", 429, "RATE_LIMITED")]


async def test_callers_are_served_in_turn_however_many_each_has_waiting():
    visits = Visits(running=1, waiting=100)
    await visits.arrive("aaaaabbc")
    await visits.finish(7)
    assert "".join(visits.entered) == "abcabaaa"


async def test_a_full_queue_makes_room_at_the_cost_of_whoever_has_most():
    visits = Visits(running=1, waiting=6)
    await visits.arrive("aaaaabbc")
    assert visits.refused == [("a", 429, "RATE_LIMITED")]
    await visits.finish(6)
    assert Counter(visits.entered) == {"a": 4, "b": 2, "c": 1}


async def test_a_request_whose_caller_hangs_up_gives_up_its_turn_and_its_room():
    visits, gone = Visits(running=1, waiting=1), asyncio.Event()
    await visits.arrive("a")
    await visits.arrive("b", gone.wait)
    gone.set()
    await settle()
    await visits.arrive("c")
    await visits.finish()
    assert (visits.entered, visits.refused) == (["a", "c"], [("b", 499, "CALLER_GONE")])


async def test_a_caller_past_its_budget_rests_while_others_use_its_place():
    visits = Visits(running=1, waiting=10, share=CallerLimit(1, 5), budget=TimeBudget(share=0.5, burst_s=1))
    await visits.arrive("aa")
    await visits.finish(used_s=0.9)
    assert visits.inside == ["a"]
    await visits.arrive("ab")
    await visits.finish(used_s=0.6)
    await visits.finish()
    assert (visits.entered, visits.inside) == (["a", "a", "b"], [])
    await asyncio.gather(*visits.tasks)
    assert visits.inside == ["a"]


async def test_a_caller_far_past_its_budget_is_told_when_to_come_back_and_is_not_kept_waiting():
    budget = TimeBudget(share=0.1, burst_s=1, max_rest_s=60)
    visits = Visits(running=1, waiting=10, share=CallerLimit(1, 5), budget=budget)
    await visits.arrive("aab")
    await visits.finish(used_s=4)
    assert (visits.inside, visits.refused) == (["b"], [("a", 429, "RATE_LIMITED")])
    with pytest.raises(ApiError, match=r"Try again in (30|2\d) seconds") as refused:
        await visits.gate.enter("a")
    assert int(dict(hot.refusal(refused.value)[0]["headers"])[b"Retry-After"]) > refused.value.data["seconds"]
    assert budget.charge("c", 3600, 0) == 60


def test_a_budget_gives_its_burst_and_then_its_share():
    budget, now_s, used_s = TimeBudget(share=0.25, burst_s=2), 0.0, 0.0
    while now_s < 100:
        now_s += 0.1
        used_s += 0.1
        now_s += budget.charge("a", 0.1, now_s)
    assert used_s == pytest.approx(2 + 25, abs=0.2)
    assert budget.charge("b", 2, now_s) == 0
    assert budget.charge("a", 3600, now_s) == MAX_WAIT_S
    assert budget.charge("a", 2, now_s + 8 + MAX_WAIT_S) == 0


@pytest.mark.parametrize("seed", range(30))
async def test_no_mix_of_arrivals_cancellations_and_hang_ups_loses_or_invents_a_place(seed):
    chance, visits, hang_ups = random.Random(seed), Visits(running=3, waiting=8, share=CallerLimit(2, 4)), []
    for _ in range(150):
        for _ in range(chance.randint(1, 3)):  # these fall in one turn of the loop, and so race
            step = chance.random()
            if step < 0.55:
                hang_ups.append(asyncio.Event())
                visits.tasks.append(asyncio.create_task(visits._visit(chance.choice("aaabc"), hang_ups[-1].wait)))
            elif step < 0.8 and visits.inside:
                visits.gate.leave(visits.inside.pop(0))
            elif step < 0.9 and hang_ups:
                chance.choice(hang_ups[-8:]).set()
            elif visits.tasks:
                chance.choice(visits.tasks[-8:]).cancel()
        await asyncio.sleep(0)
        assert len(visits.inside) <= 3
        assert max(Counter(visits.inside).values(), default=0) <= 2
    await settle()
    while visits.inside:
        await visits.finish()
    assert all(task.done() and (task.cancelled() or not task.exception()) for task in visits.tasks)
    visits.refused.clear()
    await visits.arrive("aabcdefghijk")
    assert (visits.inside, visits.refused) == (["a", "a", "b"], [("k", 503, "OVERLOADED")])
    await visits.finish(11)


async def ask(routes, caller=b"a", **scope):
    usual = {"type": "http", "http_version": "1.1", "method": "GET", "path": "/x", "query_string": b""}
    server = ApplicationCommunicator(routes, usual | {"headers": [(b"caller", caller)]} | scope)
    await server.send_input({"type": "http.request"})
    return server


async def test_a_thread_keeps_its_place_until_it_ends_though_its_request_is_cancelled():
    began, may_end, gate = threading.Event(), threading.Event(), AdmissionGate("tests", running=1, waiting=1)

    def django(environ, start_response):
        began.set()
        may_end.wait(20)
        start_response("200 OK", [])
        return [b""]

    server = await ask(HotRoutes([], ThreadedWsgi(django, 1), always(gate)))
    await asyncio.to_thread(began.wait, 20)
    server.stop()
    await settle()
    assert not gate.try_enter("b")
    may_end.set()
    await asyncio.wait_for(gate.enter("b"), 20)


async def test_a_caller_is_charged_for_its_threads_work_and_not_for_its_waits():
    def django(environ, start_response):
        sum(range(1_000_000)) if environ["HTTP_CALLER"] == "works" else threading.Event().wait(0.1)
        start_response("200 OK", [])
        return [b""]

    gate = AdmissionGate("tests", running=1, waiting=0, budget=TimeBudget(share=0.0001, burst_s=0.004))
    routes = HotRoutes([], ThreadedWsgi(django, 1), always(gate))
    for caller in (b"works", b"waits"):
        await (await ask(routes, caller)).receive_output(20)
    assert (gate.try_enter("works"), gate.try_enter("waits")) == (False, True)


async def test_a_header_cannot_make_django_route_another_path_than_the_gate_saw():
    def django(environ, start_response):
        start_response("200 OK", [])
        return [environ["PATH_INFO"].encode()]

    routes = HotRoutes([], ThreadedWsgi(django, 1), always(AdmissionGate("tests", running=1, waiting=0)))
    server = await ask(routes, path="/x/reports/pnl", root_path="/x")
    await server.receive_output(20)
    assert (await server.receive_output(20))["body"] == b"/x/reports/pnl"


async def test_refusals_are_quick_until_a_caller_ignores_hundreds_and_then_hold_no_place(monkeypatch):
    async def refuse(request):
        raise UnavailableError("RATE_LIMITED", "No.", status=429)

    monkeypatch.setattr(hot.time, "monotonic", lambda: 0)  # the loop's timers stand still too
    routes = HotRoutes([Route("GET", "/x", refuse)], None, always(AdmissionGate("tests", running=1, waiting=0)))
    flood = [await ask(routes) for _ in range(300)]
    other = await ask(routes, b"b")
    await settle()
    assert sum(not each.output_queue.empty() for each in flood) == pytest.approx(hot.QUICK_REFUSALS_AT_ONCE, abs=1)
    assert other.output_queue.get_nowait()["status"] == 429
    monkeypatch.undo()
    await flood[-1].receive_output(20)
    assert json.loads((await flood[-1].receive_output(20))["body"])["code"] == "RATE_LIMITED"
    for each in flood:
        await each.wait(20)
