"""A million thresholds in the real process, a gap through the real RMS, and an ORM query per batch beside them."""

import argparse
import json

from benchmarks.stack import demo_with_django


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench triggers", description=__doc__)
    parser.add_argument("--thresholds", type=int, default=1_000_000)
    parser.add_argument("--gap", type=int, default=30_000, help="how many of them one trade crosses")
    parser.add_argument("--batches", type=int, default=200)
    options = parser.parse_args(argv)
    with demo_with_django() as stack:
        from benchmarks import triggers_trial  # noqa: PLC0415 - needs Django to know the demo's servers

        summary = triggers_trial.measure(stack, options.thresholds, options.gap, options.batches)
    print(json.dumps(summary))
    return 1 if summary["lost"] or summary["doubled"] or summary["out_of_order"] else 0
