"""Orders, positions, funds and quotes, over HTTP, beside DRF views that return the same rows from the ORM."""

import argparse
import json

import uvloop

from benchmarks.stack import demo_with_django


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench reads", description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="for which each case is read")
    parser.add_argument("--orders", type=int, default=2000, help="that each large account has")
    options = parser.parse_args(argv)
    with demo_with_django() as stack:
        from benchmarks.read_path import cases  # noqa: PLC0415 - needs Django to know the demo's servers

        summary = uvloop.run(cases.measure(stack, options.orders, options.seconds))
    print(json.dumps(summary))
    return 0
