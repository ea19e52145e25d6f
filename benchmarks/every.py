"""Every benchmark, one after another, and then one table."""

import argparse
import json
import subprocess
import sys
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table


class Row(NamedTuple):
    """`ours` and `theirs` are paths into the benchmark's last line."""

    measure: str
    ours: str
    against: str
    theirs: str


ROWS = {
    "orders": Row("orders/s", "orders_per_s", "DRF and the ORM", "baseline_per_s"),
    "reads": Row("reads/s, geometric mean", "per_s", "DRF and the ORM", "baseline_per_s"),
    "ticker": Row("packets per CPU-second", "kite.packets_per_cpu_s", "NATS", "nats.packets_per_cpu_s"),
    "triggers": Row("ms a batch of prices", "batch_ms", "an ORM query", "stock_batch_ms"),
    "risk": Row("µs to check 20 legs", "fo_us", "marginism", "marginism_us"),
    "matching": Row("operations/s", "operations_per_s", "a sorted dict of deques", "baseline_per_s"),
    "eod": Row("notes/s a core", "notes_per_s_per_core", "a large broker, estimated", "baseline"),
    "dashboard": Row("ms to an open order", "click_to_open_ms", "the target", "targets.click_to_open_ms"),
    "admin": Row("ms for the slowest page", "slowest_ms", "the target", "target_ms"),
    "scale": Row("orders/s", "at_scale_per_s", "the target, in ms at p99", "target_p99_ms"),
    "backtest": Row("s a day", "day_s", "a demo at 60 times real speed", "baseline_s"),
    "fairness": Row("ms at p99 beside two hogs", "loaded_p99_ms", "the same in quiet", "quiet_p99_ms"),
}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench all", description=__doc__)
    parser.add_argument("--skip", nargs="+", choices=ROWS, default=[], metavar="NAME")
    skipped = parser.parse_args(argv).skip
    results = {name: _run(name) for name in ROWS if name not in skipped}

    table = Table("Benchmark", "Measure", "Kite", "Against", "Which is", "Ratio", "Checks")
    for name, (holds, figures) in results.items():
        row = ROWS[name]
        ours, theirs, ratio = (_figure(figures, path) for path in (row.ours, row.theirs, "ratio"))
        table.add_row(name, row.measure, ours, theirs, row.against, ratio, "passed" if holds else "FAILED")
    Console(width=150).print(table)
    ratios = {name: figures["ratio"] for name, (_, figures) in results.items() if "ratio" in figures}
    print(json.dumps({"ratio": ratios, "failed": [name for name, (holds, _) in results.items() if not holds]}))
    return 0 if all(holds for holds, _ in results.values()) else 1


def _run(name: str) -> tuple[bool, dict[str, Any]]:
    print(f"== {name}", flush=True)
    line = ""
    with subprocess.Popen([sys.executable, "-m", "benchmarks", name], stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
    return process.returncode == 0, json.loads(line) if line.startswith("{") else {}


def _figure(figures: dict[str, Any], path: str) -> str:
    try:
        return f"{reduce(getitem, path.split('.'), figures):,}"
    except (KeyError, TypeError):
        return ""
