"""What a sandbox puts in front of the broker's ASGI application."""

from django.conf import settings

from common.http.hot import Receive, Scope, Send
from sandbox.strict import Application, Strict
from sandbox.web_login import API_PREFIX


def in_front_of(broker: Application) -> Application:
    """Serves the API under the website's prefix too, and makes a strict demo strict."""
    inner, prefix = Strict(broker) if settings.STRICT else broker, f"{API_PREFIX}/"

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(prefix):
            scope = {**scope, "path": scope["path"].removeprefix(API_PREFIX)}
        await inner(scope, receive, send)

    return application
