"""The `kite` command, which is also `manage.py`."""

import atexit
import gc
import os
import sys

from django.core.management import execute_from_command_line

from kite import __version__
from ops.startup_checks import refuse_if_unsafe

NEED_NO_SERVERS = {
    "backtest",
    "bot",
    "demo",
    "drill",
    "market",
    "simulate",
    "help",
    "--help",
    "-h",
    "check",
    "export_units",
    "makemigrations",
    "write_api_types",
}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kite.settings")
    atexit.register(gc.freeze)  # or the last collection would go through all that was imported
    arguments = sys.argv[1:] or ["help"]
    if arguments[0] in ("version", "--version"):
        print(__version__)
        return
    if arguments[0] not in NEED_NO_SERVERS and "--help" not in arguments:
        refuse_if_unsafe()
    execute_from_command_line(["kite", *arguments])
