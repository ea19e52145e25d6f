"""The whole order path, from an HTTP request to the last published update, beside the stock Django design."""

import argparse
import json

import uvloop

from benchmarks.stack import demo_with_django

MIXES = {
    "shares": "intraday orders for shares",
    "derivatives": "futures and options, bought and sold",
    "modifies": "each order that rests is modified",
    "cancels": "each order that rests is cancelled",
    "busy": "one account does all the buying, and one the selling",
    "postbacks": "every app has postbacks",
}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench orders", description=__doc__)
    parser.add_argument("--mix", choices=MIXES, default="shares", help="; ".join(map(": ".join, MIXES.items())))
    parser.add_argument("--accounts", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=20, help="for which a rate must hold")
    parser.add_argument("--rate", type=int, help="run at this rate alone, in place of the search")
    options = parser.parse_args(argv)
    with demo_with_django() as stack:
        from benchmarks.order_path import search  # noqa: PLC0415 - needs Django to know the demo's servers

        summary = uvloop.run(search.measure(stack, options.mix, options.accounts, options.seconds, options.rate))
    print(json.dumps(summary))
    return 0 if summary["ratio"] and not summary["differences"] else 1
