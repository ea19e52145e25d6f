"""Runs one seed of a backtest against the private broker in a folder. `sandbox.backtest.runs` starts it."""

import asyncio
import json
import os
import sys
from pathlib import Path

import django
import msgspec

from sandbox.backtest import RunError
from sandbox.backtest.records import PLAN_FILE, RUN_FILE, Plan
from sandbox.demo.background import environment_for
from sandbox.exchange.errors import ExchangeError

folder, users = Path(sys.argv[1]), dict(os.environ)
brokers = environment_for(folder) | json.loads((folder / "settings.json").read_text())
os.environ.clear()
os.environ.update(brokers)
django.setup()

from sandbox.backtest import session  # noqa: E402 - it needs the apps loaded

try:
    run = session.run(msgspec.json.decode((folder / PLAN_FILE).read_bytes(), type=Plan), folder, users)
except (RunError, ExchangeError) as error:
    sys.exit(str(error))
except (KeyboardInterrupt, asyncio.CancelledError):
    sys.exit(1)
(folder / RUN_FILE).write_bytes(msgspec.json.encode(run))
