"""Django behind the ASGI application, as WSGI: its own ASGI handler changes thread at each middleware."""

import string
from typing import Any
from urllib.parse import quote

from a2wsgi import WSGIMiddleware

from common.web.hot import Receive, Scope, Send


class OnThreads:
    """Each of `threads` keeps a connection to Postgres."""

    def __init__(self, application: Any, threads: int) -> None:
        self._application: Any = WSGIMiddleware(application, workers=threads)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # WSGI would take X_Forwarded_For for X-Forwarded-For.
        headers = [(name, value) for name, value in scope["headers"] if b"_" not in name]
        query = quote(scope["query_string"], safe=string.punctuation).encode()
        await self._application({**scope, "headers": headers, "query_string": query}, receive, send)
