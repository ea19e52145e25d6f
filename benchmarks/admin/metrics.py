"""What metrics cost an order, as a share of the CPU that the broker's own Python spends on one.

The difference between two whole runs would be lost in their noise, so each part is timed alone, on the run's orders.
"""

import asyncio
import time
from collections.abc import Callable

import psutil
import requests
from django.conf import settings

from benchmarks.order_path.mixes import Mix
from benchmarks.order_path.trial import Bench
from common.clock import real_time_us
from common.http import hot
from orders import models, selectors
from orders.model.account import AccountChange
from orders.model.records import Order
from rms import metrics
from rms.engine.admission import AdmissionLimits
from rms.engine.engine_state import Batch
from rms.engine.order_engine import OrderEngine
from sandbox.demo.background import Stack

ON_THE_PATH = ("api", "rms", "gateway")
ACCOUNTS, SECONDS, SCRAPES = 200, 6, 500


async def measure(stack: Stack, rate: int) -> dict[str, float]:
    bench = Bench(stack, await asyncio.to_thread(Mix, "plain", stack.demo, ACCOUNTS, ""))
    await bench.warm_up()
    trial = await bench.trial(rate, SECONDS)
    order_us = sum(trial.cpu_us[name] for name in ON_THE_PATH)
    parts = {
        "rms_us": await asyncio.to_thread(_counting_us),
        "api_us": _cpu_us(_observe_placement, 100_000),
        "scrapes_us": sum(_scrape_us(stack, name) for name in ON_THE_PATH) / rate,
    }
    figures = {"percent": 100 * sum(parts.values()) / order_us, "order_us": order_us, "rate": rate, **parts}
    return {name: round(value, 2) for name, value in figures.items()}


def _cpu_us(work: Callable[[], object], times: int) -> float:
    started = time.thread_time()
    for _ in range(times):
        work()
    return (time.thread_time() - started) * 1e6 / times


def _observe_placement() -> None:
    started_ns = time.perf_counter_ns()
    hot._PLACEMENT.observe((time.perf_counter_ns() - started_ns) // 1000)


def _counting_us() -> float:
    """As if each event had a batch to itself, which is the dearest case."""
    orders = selectors.records(Order, models.Order.objects.all()[:1000])
    router, batches = OrderEngine(lambda token: None, None, {0: 0}, AdmissionLimits()).router, []
    for event in selectors.events_of(orders):
        batches.append(Batch())
        batches[-1].changes[event.client_id] = AccountChange(event.client_id, event.seq, events=[event])

    def count_all() -> None:
        for batch in batches:
            metrics.count(metrics.tally(batch), router, 0.002, real_time_us())

    return _cpu_us(count_all, 20) / len(orders)


def _scrape_us(stack: Stack, name: str) -> float:
    """The process's own CPU, with its idle work counted against the scrapes."""
    process = psutil.Process(stack.pid(name))
    with requests.Session() as session:
        session.trust_env = False
        before = sum(process.cpu_times()[:2])
        for _ in range(SCRAPES):
            session.get(f"http://{settings.PROCESSES[name]}/samples", timeout=10).raise_for_status()
        return (sum(process.cpu_times()[:2]) - before) * 1e6 / SCRAPES
