"""Wiring only: settings, URLs, the ASGI application, the Celery application and the `kite` command."""
