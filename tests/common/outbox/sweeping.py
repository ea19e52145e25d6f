import time

from common.outbox import delivery


def sweep(for_s=60):
    for topic, groups in delivery.due_streams().items():
        for streams in groups:
            delivery.deliver(topic, streams, time.monotonic() + for_s)
