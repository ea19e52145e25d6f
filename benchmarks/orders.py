"""The whole order path, from an HTTP request to the last published update, beside the stock Django design."""

import argparse
import json
import os
import tempfile
from pathlib import Path

import django
import uvloop

from sandbox.demo.background import environment_for, started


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
        from benchmarks.order_path import search  # noqa: PLC0415 - needs Django to know the demo's servers

        summary = uvloop.run(search.measure(stack, options.accounts, options.seconds, options.rate))
    print(json.dumps(summary))
    return 0 if summary["ratio"] and not summary["differences"] else 1
