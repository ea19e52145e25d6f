"""Django behind the ASGI application, as WSGI: its own ASGI handler changes thread at each middleware."""

import string
from typing import Any
from urllib.parse import quote

from a2wsgi import WSGIMiddleware

from common.errors import ApiError
from common.web import envelope
from common.web.gates import Gate
from common.web.hot import Receive, Scope, Send, refusal

MAX_UPLOAD_BYTES = 256 * 1024 * 1024


class OnThreads:
    """Each of `threads` keeps a connection to Postgres."""

    def __init__(self, application: Any, threads: int) -> None:
        self._application: Any = WSGIMiddleware(application, workers=threads)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # WSGI would take X_Forwarded_For for X-Forwarded-For.
        headers = [(name, value) for name, value in scope["headers"] if b"_" not in name]
        query = quote(scope["query_string"], safe=string.punctuation).encode()
        await self._application({**scope, "headers": headers, "query_string": query}, receive, send)

    async def upload(self, gate: Gate, scope: Scope, receive: Receive, send: Send) -> None:
        """For a body too large to hold in memory. Django spools it to disk."""
        try:
            if stated_length(scope) > MAX_UPLOAD_BYTES:
                raise envelope.body_too_large(MAX_UPLOAD_BYTES)
            async with gate:
                await self(scope, receive, send)
        except ApiError as error:
            for reply in refusal(error):
                await send(reply)


def stated_length(scope: Scope) -> int:
    text = dict(scope["headers"]).get(b"content-length", b"")[:18]
    return int(text) if text.isdigit() else 0
