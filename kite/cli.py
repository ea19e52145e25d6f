"""The `kite` command, which is also `manage.py`."""

import os
import sys

from django.conf import settings
from django.core.management import execute_from_command_line

NEED_NO_SERVERS = {
    "demo",
    "drill",
    "market",
    "simulate",
    "help",
    "--help",
    "-h",
    "version",
    "--version",
    "check",
    "makemigrations",
}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kite.settings")
    arguments = sys.argv[1:] or ["help"]
    if not settings.IS_CONFIGURED and arguments[0] not in NEED_NO_SERVERS and "--help" not in arguments:
        sys.exit(
            f"No demo is running in {settings.DATA_DIR}: start one with the `demo` command, "
            "point KITE_DATA_DIR at one, or set KITE_SECRET_KEY and the other settings of a deployment."
        )
    execute_from_command_line(["kite", *arguments])
