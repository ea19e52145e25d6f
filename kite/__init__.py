"""Wiring only: settings, URLs, the ASGI application, the Celery application and the `kite` command."""

import gc

__version__ = "0.1.0"

# Importing makes many objects and no garbage, so collect less often. Every process imports this module first.
gc.set_threshold(50_000)
