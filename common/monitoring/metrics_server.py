"""Serves metrics and health checks on a private port, for Prometheus, the supervisor and the `watch` process."""

import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import msgspec
import prometheus_client
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from common.errors import ApiError
from common.monitoring import health

# A name, its labels and its value.
Sample = tuple[str, dict[str, str], float]


def start_metrics_server(process: str) -> None:
    if process not in settings.PROCESSES:
        raise ImproperlyConfigured(f"KITE_PROCESS is {process}, and KITE_PROCESSES gives no address for it.")
    host, _, port = settings.PROCESSES[process].rpartition(":")
    try:
        server = ThreadingHTTPServer((host, int(port)), _Handler)
    except OSError as error:
        raise ImproperlyConfigured(f"{process} cannot serve its metrics on {host}:{port}: {error}.") from None
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    threading.Thread(target=server.serve_forever, args=(None,), name="monitoring", daemon=True).start()


def samples() -> list[Sample]:
    return [sample[:3] for family in prometheus_client.REGISTRY.collect() for sample in family.samples]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 60
    wbufsize = -1

    def do_GET(self) -> None:
        try:
            match self.path:
                case "/metrics":
                    self._reply(200, prometheus_client.generate_latest(), prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)
                case "/samples":
                    health.check_alive()
                    self._reply(200, msgspec.json.encode(samples()), "application/json")
                case "/health/live":
                    health.check_alive()
                    self._reply(200, b"alive\n")
                case "/health/ready":
                    with closing(connection):
                        health.check_ready()
                    self._reply(200, b"ready\n")
                case _:
                    self._reply(404, b"Try /metrics, /health/live or /health/ready.\n")
        except ApiError as error:
            self._reply(error.status, f"{error.message}\n".encode())

    def _reply(self, status: int, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # a scraper that gave up
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass
