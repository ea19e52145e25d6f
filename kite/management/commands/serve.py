"""Starts an `api` or `ticker` process."""

from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

import uvicorn
from django.conf import settings
from django.core.management.base import BaseCommand

from common.http.server import Protocol
from common.monitoring import loop_heartbeat


class Command(BaseCommand):
    help = "Runs the ASGI application under uvicorn, as the `api` or the `ticker` process."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, required=True)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        from kite.asgi import hot_routes  # noqa: PLC0415 - importing it starts the application

        config = uvicorn.Config(
            "kite.asgi:application",
            host=host,
            port=port,
            loop="uvloop",
            # A strict demo's checks are in the ASGI application, which the direct way would skip.
            http=Protocol if settings.STRICT else Protocol.answering(hot_routes),
            lifespan="off",
            # The ticker's URL carries a token, so requests are not logged.
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=6,
            callback_notify=loop_heartbeat.beat,
            timeout_notify=1,
            ws_max_size=1024 * 1024,
            ws_per_message_deflate=False,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run()
