"""Runs Django as WSGI behind the ASGI application, because its own ASGI handler changes thread at each middleware."""

import string
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from a2wsgi import WSGIMiddleware

from common.errors import ApiError
from common.http import envelope
from common.http.gates import AdmissionGate
from common.http.hot import Receive, Scope, Send, refusal

MAX_UPLOAD_BYTES = 256 * 1024 * 1024
_CPU_S = "kite.cpu_s"
_ANYONE = ""


class ThreadedWsgi:
    """Runs a WSGI application on a thread pool. Each thread keeps a connection to Postgres."""

    def __init__(self, application: Any, threads: int, clock: Callable[[], float] = time.thread_time) -> None:
        """`clock` measures what a request costs."""
        self._wsgi = application
        self._clock = clock
        self._application: Any = WSGIMiddleware(self._timed, workers=threads)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> float:
        """Serves a request and returns the seconds that it cost."""
        # WSGI would take X_Forwarded_For for X-Forwarded-For.
        headers = [(name, value) for name, value in scope["headers"] if b"_" not in name]
        query = quote(scope["query_string"], safe=string.punctuation).encode()
        # Daphne takes a root path from a header, and Django would then route another path than the gates saw.
        scope = {**scope, "headers": headers, "query_string": query, "root_path": ""}
        await self._application(scope, receive, send)
        return float(scope[_CPU_S])

    def _timed(self, environ: Any, start_response: Any) -> Any:
        started_s = self._clock()
        try:
            return self._wsgi(environ, start_response)
        finally:
            environ["asgi.scope"][_CPU_S] = self._clock() - started_s

    async def upload(self, gate: AdmissionGate, scope: Scope, receive: Receive, send: Send) -> None:
        """Serves a request whose body is too large to hold in memory. Django spools it to disk."""
        try:
            if stated_length(scope) > MAX_UPLOAD_BYTES:
                raise envelope.body_too_large(MAX_UPLOAD_BYTES)
            await gate.enter(_ANYONE)
            try:
                await self(scope, receive, send)
            finally:
                gate.leave(_ANYONE)
        except ApiError as error:
            for reply in refusal(error):
                await send(reply)


def stated_length(scope: Scope) -> int:
    text = dict(scope["headers"]).get(b"content-length", b"")[:18]
    return int(text) if text.isdigit() else 0
