"""One client's orders, exits and GTT calls, in quiet and while two others take all that they can."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.fairness import clients
from benchmarks.fairness.bystander import KINDS, Bystander
from sandbox.demo.background import started
from sandbox.load import Result

MAX_RATIO = 2


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench fairness", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of load, with half as many of quiet on each side")
    parser.add_argument("--server", choices=["api", "web"], default="api", help="to which all three send everything")
    parser.add_argument("--connections", type=int, default=2000, help="on which the exits are sent at once")
    parser.add_argument("--trades", type=int, default=4000, help="in the report")
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory(prefix="kite-bench-") as folder, started(Path(folder), "--still") as stack:
        url, cast = getattr(stack.demo, options.server), clients.prepare(stack, options.trades)
        bystander = Bystander(url, cast.bystander)
        with clients.Hogs(url, cast) as hogs:
            bystander.trade(2, _results())
            bystander.trade(options.seconds / 2, quiet := _results())
            hogs.start(options.connections, options.seconds)
            bystander.trade(options.seconds, loaded := _results())
            exits, reports = hogs.results()
            bystander.trade(options.seconds / 2, quiet)
        failures = bystander.failures()

    for name, result in (("flood of exits", exits), ("loop of reports", reports)):
        print(f"The {name}: {result.sent} sent, {len(result.latencies_s)} served, refusals {dict(result.refusals)}")
    for kind in KINDS:
        print(f"{kind:6} quiet: {_spread(quiet[kind])}\n{'':5} loaded: {_spread(loaded[kind])}")
    for failure in failures[:10]:
        print(f"Failed: {failure}")
    p99_ms = {kind: (quiet[kind].percentile_ms(99), loaded[kind].percentile_ms(99)) for kind in KINDS}
    quiet_ms, loaded_ms = max(p99_ms.values(), key=lambda pair: pair[1] / pair[0])
    summary = {"quiet_p99_ms": round(quiet_ms, 1), "loaded_p99_ms": round(loaded_ms, 1), "failed": len(failures)}
    print(json.dumps(summary | {"ratio": round(quiet_ms / loaded_ms, 2)}))
    was_loaded = bool(exits.latencies_s and reports.latencies_s)
    return 0 if was_loaded and not failures and loaded_ms <= MAX_RATIO * quiet_ms else 1


def _results() -> dict[str, Result]:
    return {kind: Result() for kind in KINDS}


def _spread(result: Result) -> str:
    p50, p99, worst = map(result.percentile_ms, (50, 99, 100))
    return f"{result.sent:4} calls, p50 {p50:6.1f} ms, p99 {p99:6.1f} ms, slowest {worst:6.1f} ms"
