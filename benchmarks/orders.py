"""The whole order path, from an HTTP request to the last published update, beside the stock Django design."""

import argparse
import asyncio
import itertools
import json
import os
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import django
import psutil
import uvloop

from benchmarks import load
from benchmarks.baseline.run import best_rate
from common.process import tune_garbage_collector
from sandbox.demo.background import Stack, environment_for, started

P99_LIMIT_MS = 100
DRAIN_LIMIT_S = 1
PROBE_S = 4
STEP = 1.06


@dataclass
class Run:
    rate: int
    result: load.Result
    rejected: int
    filled: int
    drain_s: float
    cpu_us: dict[str, float]

    @property
    def holds(self) -> bool:
        is_timely = self.result.percentile_ms(99) < P99_LIMIT_MS and self.drain_s < DRAIN_LIMIT_S
        return is_timely and not self.result.failed and not self.rejected

    def __str__(self) -> str:
        return (
            f"{self.rate:6} orders/s for {self.result.seconds:2.0f} s: p50 {self.result.percentile_ms(50):6.1f} ms, "
            f"p99 {self.result.percentile_ms(99):6.1f} ms, shed {self.result.failed + self.rejected}, "
            f"last update after {self.drain_s:.2f} s, {sum(self.cpu_us.values()):.0f} µs of CPU each"
            f"{'' if self.holds else '  (too fast)'}"
        )


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench orders", description=__doc__)
    parser.add_argument("--accounts", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=20, help="for which a rate must hold")
    parser.add_argument("--rate", type=int, help="run at this rate alone, in place of the search")
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory(prefix="kite-bench-") as folder, started(Path(folder), "--still") as stack:
        environment = environment_for(stack.folder) | {"DJANGO_SETTINGS_MODULE": "kite.settings"}
        os.environ.clear()
        os.environ.update(environment)
        django.setup()
        return uvloop.run(_benchmark(stack, options))


async def _benchmark(stack: Stack, options: argparse.Namespace) -> int:
    from benchmarks import broker  # noqa: PLC0415 - needs Django to know the demo's servers

    print(f"Opening {options.accounts} accounts...", flush=True)
    authorizations = await asyncio.to_thread(broker.open_accounts, stack.demo, options.accounts)
    requests = itertools.cycle(list(_requests(authorizations, await asyncio.to_thread(broker.shares))))
    tune_garbage_collector()
    baseline = await best_rate(os.environ["DATABASE_URL"], authorizations, requests, options.seconds / 4)

    generator, returned = load.Load(int(stack.demo.api.rpartition(":")[2])), list[bytes]()
    async with broker.Updates() as updates:

        async def run(rate: int, seconds: float) -> Run:
            cpu, rejected, filled = _cpu_seconds(stack), updates.rejected, updates.filled
            ends_at = time.perf_counter() + seconds
            result = await generator.at_rate(requests, rate, seconds)
            last_update_at = await updates.all_published()
            cpu_us = {name: (used - cpu[name]) * 1e6 / result.sent for name, used in _cpu_seconds(stack).items()}
            returned.extend(result.bodies)
            done = Run(
                rate, result, updates.rejected - rejected, updates.filled - filled, last_update_at - ends_at, cpu_us
            )
            print(done, flush=True)
            return done

        await run(1000, 3)
        best, rate = None, options.rate or 1000
        if options.rate:
            best = await run(rate, options.seconds)
        else:
            while (await run(round(rate * 1.3), PROBE_S)).holds:
                rate = round(rate * 1.3)
            while (attempt := await run(rate, options.seconds)).holds:
                best, rate = attempt, round(rate * STEP)
            while best is None and (rate := round(rate / STEP**2)) > 50:
                best = attempt if (attempt := await run(rate, options.seconds)).holds else None
        lone = await run(20, 3)
    generator.close()

    differences = await asyncio.to_thread(broker.differences, returned)
    print(*differences[:20] or [f"Broker and exchange agree on all {len(returned)} orders and their trades."], sep="\n")
    if best is None or not best.holds or best.filled * 3 < best.result.sent:
        print("No rate held with a third of its orders filling.")
        return 1
    print("CPU per order:", ", ".join(f"{name} {used:.0f} µs" for name, used in best.cpu_us.items()))
    summary = {
        "orders_per_s": best.rate,
        "baseline_per_s": round(baseline),
        "ratio": round(best.rate / baseline, 2),
        "p50_ms": round(best.result.percentile_ms(50), 1),
        "p99_ms": round(best.result.percentile_ms(99), 1),
        "lone_p50_ms": round(lone.result.percentile_ms(50), 1),
        "filled_share": round(best.filled / best.result.sent, 2),
        "cpu_us_per_order": {name: round(used) for name, used in best.cpu_us.items()},
        "differences": len(differences),
    }
    print(json.dumps(summary))
    return 1 if differences else 0


def _requests(authorizations: Sequence[str], shares: Sequence[tuple[str, int, int]]) -> Iterator[bytes]:
    """Of each five orders, two trade with each other, two rest in the book, and one is an IOC that misses."""
    chance = random.Random(1)
    sellers, buyers = itertools.cycle(authorizations[::2]), itertools.cycle(authorizations[1::2])
    for number in range(10_000):
        symbol, price, tick = chance.choice(shares)
        quantity, away = chance.randint(1, 20), tick * chance.randint(1, 30)
        missing = ("BUY", price - away, "IOC") if number % 2 else ("SELL", price + away, "IOC")
        resting = [("BUY", price - away, "DAY"), ("SELL", price + away, "DAY")]
        for side, limit, validity in [("SELL", price, "DAY"), ("BUY", price, "DAY"), *resting, missing]:
            form = {"exchange": "NSE", "tradingsymbol": symbol, "transaction_type": side, "quantity": quantity}
            form |= {"product": "MIS", "order_type": "LIMIT", "price": f"{limit / 100:.2f}", "validity": validity}
            yield load.post("/orders/regular", next(buyers if side == "BUY" else sellers), form)


def _cpu_seconds(stack: Stack) -> dict[str, float]:
    used = {"load generator": time.process_time()}
    for pid_file in sorted((stack.folder / "pids").glob("*.pid")):
        parent = psutil.Process(stack.pid(pid_file.stem))
        used[pid_file.stem] = sum(parent.cpu_times()[:4])
        for child in parent.children():
            try:
                used[pid_file.stem] += sum(child.cpu_times()[:2])
            except psutil.NoSuchProcess:
                continue
    return used
