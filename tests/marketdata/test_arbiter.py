from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from marketdata.feed import arbiter as arbiter_module
from marketdata.feed.arbiter import Arbiter
from marketdata.feed.packets import Packet, Retransmit, Snapshot
from tests.marketdata.support import quote


def packet(seq, run=1):
    return Packet(0, run, seq, seq, [quote(seq)])


def heartbeat(seq, run=1, time_us=0):
    return Packet(0, run, seq, time_us, [])


def snapshot(seq, run=1):
    return Packet(0, run, seq, seq, [quote(seq), quote(seq)])


def joined(seq=0):
    arbiter = Arbiter()
    arbiter.recover(Snapshot(), [snapshot(seq)])
    return arbiter


def test_packets_heard_before_joining_follow_the_snapshot():
    arbiter = Arbiter()
    assert arbiter.receive(packet(5)) == arbiter.receive(packet(6)) == []
    assert arbiter.wanted() == Snapshot()
    assert arbiter.recover(Snapshot(), [snapshot(5)]) == [packet(5), snapshot(5), packet(6)]
    assert arbiter.wanted() is None


def test_a_gap_asks_for_what_is_missing_then_for_a_snapshot():
    arbiter = joined()
    arbiter.receive(packet(3))
    assert arbiter.wanted() == Retransmit(1, 1, 2)
    assert arbiter.recover(arbiter.wanted(), []) == []
    assert arbiter.wanted() == Snapshot()


def test_a_heartbeat_shows_tail_loss_and_moves_market_time():
    arbiter = joined(4)
    arbiter.receive(heartbeat(4, time_us=99))
    assert (arbiter.wanted(), arbiter.market_time_us) == (None, 99)
    arbiter.receive(heartbeat(6))
    assert arbiter.wanted() == Retransmit(1, 5, 6)


def test_market_time_ignores_a_slow_line_but_follows_a_sandbox_back_to_its_first_morning():
    arbiter, times = joined(4), []
    for time_us in 60_000_000, 59_000_000, 1:
        arbiter.receive(heartbeat(4, time_us=time_us))
        times.append(arbiter.market_time_us)
    assert times == [60_000_000, 60_000_000, 1]


def test_a_stray_datagram_costs_one_snapshot_and_blocks_nothing():
    arbiter = joined()
    arbiter.receive(packet(1, run=2**60))
    arbiter.recover(arbiter.wanted(), [snapshot(0)])
    assert arbiter.receive(packet(1)) == [packet(1)]
    assert arbiter.wanted() is None


def test_only_so_many_packets_wait_behind_a_gap(monkeypatch):
    monkeypatch.setattr(arbiter_module, "MAX_HELD_PACKETS", 2)
    arbiter = joined()
    for seq in range(2, 9):
        arbiter.receive(packet(seq))
    assert arbiter.receive(packet(1)) == [packet(1), packet(2), packet(3)]
    assert arbiter.wanted() == Retransmit(1, 4, 8)


STEPS = st.sampled_from(["send"] * 3 + ["arrive"] * 4 + ["lose", "heartbeat", "restart", "ask", "answer"])


@given(st.lists(st.tuples(STEPS, st.integers(0, 9)), min_size=20, max_size=120), st.integers(0, 20))
def test_whatever_the_network_does_delivery_moves_forwards_and_catches_up(steps, kept):
    arbiter, delivered, in_flight, asked = Arbiter(), [], [], None
    run, seq = 1, 0

    def ask():
        match request := arbiter.wanted():
            case Retransmit(of_run, first, last):
                is_kept = of_run == run and first > seq - kept
                return request, [packet(each, run) for each in range(first, last + 1) if is_kept]
            case Snapshot():
                return request, [snapshot(seq, run)]

    for step, choice in steps:
        match step:
            case "send":
                seq += 1
                in_flight += [packet(seq, run)] * 2
            case "heartbeat":
                in_flight.append(heartbeat(seq, run))
            case "restart":
                run, seq = run + 1, 0
            case "arrive" if in_flight:
                delivered += arbiter.receive(in_flight.pop(choice % len(in_flight)))
            case "lose" if in_flight:
                in_flight.pop(choice % len(in_flight))
            case "ask":
                asked = asked or ask()
            case "answer" if asked:
                delivered += arbiter.recover(*asked)
                asked = None
    for _ in range(3):
        delivered += arbiter.receive(heartbeat(seq, run))
        if asked := ask():
            delivered += arbiter.recover(*asked)

    assert (delivered[-1].run, delivered[-1].seq, arbiter.wanted()) == (run, seq, None)
    has_hole = False
    for before, after in pairwise(delivered):
        if after == snapshot(after.seq, after.run):
            assert (after.run, after.seq) >= (before.run, before.seq)
            has_hole = False
        else:
            assert (after.run, after.seq) > (before.run, before.seq)
            has_hole |= after != packet(before.seq + 1, before.run)
    assert not has_hole
