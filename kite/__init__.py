"""Wiring only: settings, URLs, the ASGI application, the Celery application and the `kite` command."""

import gc

import common.environment  # noqa: F401 - before any setting is put in the environment

__version__ = "0.1.0"

# Importing makes many objects and no garbage, so collect less often. Every process imports this module first.
gc.set_threshold(50_000)
