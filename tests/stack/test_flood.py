"""The fairness benchmark's scene, for what succeeds and not for how fast."""

from collections import defaultdict

import pytest

from benchmarks.fairness import clients
from benchmarks.fairness.bystander import KINDS, Bystander
from sandbox.load import Result
from tests.stack.support import started


@pytest.mark.timeout(300)
def test_a_clients_calls_all_succeed_while_one_floods_exits_and_another_loops_on_a_report(tmp_path):
    with started(tmp_path, "--still") as stack:
        cast = clients.prepare(stack, trades=4000)
        bystander, calls = Bystander(stack.demo.api, cast.bystander), defaultdict(Result)
        with clients.Hogs(stack.demo.api, cast) as hogs:
            hogs.start(connections=2000, seconds=5)
            bystander.trade(5, calls)
            exits, reports = hogs.results()
        assert bystander.failures() == []
    assert {kind: calls[kind].sent for kind in KINDS} == dict.fromkeys(KINDS, 15)
    assert (exits.sent > 2000, bool(exits.latencies_s), set(exits.refusals)) == (True, True, {429})
    assert set(reports.refusals) == {429}
