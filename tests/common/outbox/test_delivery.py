import math
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now

from common.outbox import batches, delivery
from common.outbox.batches import DeliveryError
from common.outbox.delivery import backoff, due_streams
from common.outbox.models import Message, State
from tests.common.outbox.sweeping import sweep

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def handle(monkeypatch):
    monkeypatch.setattr(batches, "SLOW_S", 60)
    monkeypatch.setattr(delivery, "_topics", {})
    return lambda handler: delivery.register("test", handler)


def queue(stream, *payloads, **columns):
    Message.objects.bulk_create(Message(topic="test", stream=stream, payload=each, **columns) for each in payloads)


def take_turn(topic, stream):
    delivery.deliver(topic, [stream], math.inf)


def states():
    return list(Message.objects.order_by("id").values_list("state", flat=True))


def refuse(message):
    raise DeliveryError("No.\0")


def test_a_failure_holds_back_its_own_stream_and_no_other(handle, monkeypatch):
    def handler(message):
        if message.payload == "a2" and not message.failures:
            raise KeyError("a fault in the handler")
        sent.append(message.payload)

    sent = []
    handle(handler)
    monkeypatch.setattr(delivery, "backoff", lambda failures: timedelta(hours=1))
    monkeypatch.setattr(delivery, "FIRST_BATCH", 1)
    queue("a", "a1", "a2", "a3")
    queue("b", "b1")
    sweep()
    take_turn("test", "a")
    assert (sorted(sent), due_streams()) == (["a1", "b1"], {})

    Message.objects.update(due_at=Now())
    sweep()
    assert sent[2:] == ["a2", "a3"]
    assert states() == [State.DELIVERED] * 4


def test_a_long_stream_goes_whole_and_in_order_but_stops_when_the_time_is_up(handle):
    sent = []
    handle(lambda message: sent.append(message.payload))
    queue("long", *range(100))
    sweep(for_s=-1)
    assert (sent, states().count(State.DELIVERED)) == ([0], 1)
    sweep()
    assert (sent, set(states())) == (list(range(100)), {State.DELIVERED})


def test_backoff_doubles_up_to_a_minute():
    assert [backoff(failures).seconds for failures in (1, 2, 3, 6, 7, 5000)] == [1, 2, 4, 32, 60, 60]


def test_giving_up_takes_both_age_and_attempts(handle):
    handle(refuse)
    queue("dead", 1, 2, created_at=Now() - delivery.GIVE_UP_AFTER - timedelta(minutes=1))
    queue("dead", 3)
    for _ in range(delivery.MIN_ATTEMPTS):
        assert states() == [State.PENDING] * 3
        Message.objects.update(due_at=Now())
        sweep()
    for _ in range(delivery.MIN_ATTEMPTS):
        Message.objects.update(due_at=Now())
        sweep()
    assert states() == [State.ABANDONED, State.ABANDONED, State.PENDING]
    assert "No." in Message.objects.get(payload=2).last_error


def test_a_slow_success_sends_the_stream_to_the_slow_lane(handle, monkeypatch):
    handle(lambda message: None)
    monkeypatch.setattr(batches, "SLOW_S", -1)
    queue("slow", 1, 2)
    sweep()
    queue("healthy", 3)
    assert due_streams() == {"test": [["healthy"], ["slow"]]}


def test_a_stream_has_one_sender_and_troubled_streams_share_the_slow_lanes(handle, monkeypatch):
    def handler(message):
        sent.append(message.payload)
        if message.payload == "stuck" and not started.is_set():
            started.set()
            release.wait(30)

    def stuck_turn():
        take_turn("test", "stuck")
        connection.close()

    sent, started, release = [], threading.Event(), threading.Event()
    handle(handler)
    monkeypatch.setattr(delivery, "SLOW_LANES", 1)
    queue("stuck", "stuck", in_slow_lane=True)
    queue("troubled", "troubled", in_slow_lane=True)
    queue("healthy", "healthy")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(stuck_turn)
        assert started.wait(30)
        sweep()
        monkeypatch.setattr(delivery, "SLOW_LANES", 2)
        take_turn("test", "stuck")
        release.set()
    assert sent == ["stuck", "healthy"]
    sweep()
    assert sent[2:] == ["troubled"]


def test_only_old_delivered_messages_are_pruned(monkeypatch):
    monkeypatch.setattr(delivery, "PRUNE_BATCH", 2)
    long_ago = Now() - delivery.KEEP_DELIVERED * 2
    queue("a", 1, 2, 3, state=State.DELIVERED, finished_at=long_ago)
    queue("a", 4, state=State.DELIVERED, finished_at=Now())
    queue("a", 5, state=State.ABANDONED, finished_at=long_ago)
    queue("a", 6, created_at=long_ago)
    delivery.prune()
    assert sorted(Message.objects.values_list("payload", flat=True)) == [4, 5, 6]
