"""A backtest's time for a day, against the same day on a demo that runs at 60 times real speed."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path
from typing import Any

from benchmarks import official_client
from sandbox.demo.background import KITE, started
from sandbox.demo.market import DemoMarket

STRADDLE = Path(__file__).resolve().parents[2] / "examples" / "straddle.py"
WATCHER = Path(__file__).with_name("watcher.py")
FIRST_DAY, SEED, SPEED = date(2027, 1, 4), 1, 60
TARGET_RATIO = 30


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench backtest", description=__doc__)
    parser.add_argument("--days", type=int, default=22, help="of the long run")
    parser.add_argument("--instruments", type=int, default=200, help="that the program on the ticker watches")
    parser.add_argument("--tick", type=int, default=5, metavar="SECONDS", help="between that program's ticks")
    parser.add_argument("--no-baseline", action="store_true", help="count its 375 s of market hours, and do not run it")
    options, python = parser.parse_args(argv), str(official_client.python())

    day, again = (_backtest(["--days=1"], python, STRADDLE) for _ in range(2))
    month = _backtest([f"--days={options.days}"], python, STRADDLE)
    ticker = _backtest(["--days=1", f"--tick={options.tick}"], python, WATCHER, options.instruments)
    baseline_s = 375 * 60 / SPEED if options.no_baseline else _at_speed(python)
    day_s = month["seconds"] / month["days"]
    figures = {
        "day_s": day_s,
        "baseline_s": baseline_s,
        "ratio": baseline_s / day_s,
        "first_day_s": min(day["seconds"], again["seconds"]),
        "start_s": day["total_s"] - day["seconds"],
        "long_run_s": month["total_s"],
        "ticker_day_s": ticker["seconds"],
    }
    checks = {
        "repeats": all(day[name] == again[name] for name in ("trades", "pnl", "charges")),
        "traded_every_day": month["trades"] >= 4 * options.days,
        "reaches_target": figures["ratio"] >= TARGET_RATIO,
    }
    for name, value in figures.items():
        print(f"{name:16}{value:>10,.1f}")
    asked = {"days": options.days, "instruments": options.instruments, "tick_s": options.tick}
    rounded = {name: round(value, 1) for name, value in figures.items()}
    print(json.dumps(rounded | asked | {"baseline_was_run": not options.no_baseline} | checks))
    return 0 if all(checks.values()) else 1


def _backtest(options: list[str], *command: object) -> dict[str, Any]:
    fixed = [f"--first-day={FIRST_DAY}", f"--seed={SEED}", f"--report={os.devnull}"]
    began = time.monotonic()
    printed = subprocess.check_output([*KITE, "backtest", *fixed, *options, "--", *map(str, command)], text=True)
    return {**json.loads(printed.splitlines()[-1]), "total_s": time.monotonic() - began}


def _at_speed(python: str) -> float:
    """Returns the seconds from the open to the close. The end of day is left out, in the baseline's favour."""
    options = f"--first-day={FIRST_DAY}", f"--seed={SEED}"
    with tempfile.TemporaryDirectory(prefix="kite-bench-") as folder, started(Path(folder), *options) as stack:
        market = DemoMarket(stack.demo)
        with subprocess.Popen([*KITE, "bot", "--", python, STRADDLE], env=stack.environment, stdout=sys.stderr) as bot:
            try:
                market.set_speed(SPEED)
                began = time.monotonic()
                while market.status()["market_time"] < f"{FIRST_DAY} 15:30":
                    time.sleep(0.5)
                return time.monotonic() - began
            finally:
                bot.terminate()
