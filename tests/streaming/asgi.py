"""The market data routes alone, for the servers that the tests start."""

from pathlib import Path

import msgspec
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.asgi import get_asgi_application

django_application = get_asgi_application()

from common.http.hot import HotRoutes  # noqa: E402
from kite.capacity import gate_for  # noqa: E402
from marketdata.api import ROUTES  # noqa: E402
from streaming import socket_writer  # noqa: E402
from streaming.consumer import TickerConsumer  # noqa: E402

socket_writer.MAX_BEHIND_S = 2


class FileJournal:
    """A client's messages are the lines of a file that the test writes."""

    def _lines(self, client_id):
        path = Path(settings.DATA_DIR) / f"{client_id}.journal"
        return path.read_bytes().splitlines() if path.exists() else []

    async def sequences(self, client_ids):
        return {client_id: len(self._lines(client_id)) for client_id in client_ids}

    def as_text(self, message):
        return msgspec.json.encode(msgspec.msgpack.decode(message)).decode()

    async def messages_since(self, client_id, seq):
        messages = [msgspec.msgpack.encode(msgspec.json.decode(line)) for line in self._lines(client_id)]
        return list(enumerate(messages, 1))[seq : seq + 2]


application = ProtocolTypeRouter(
    {
        "http": HotRoutes(ROUTES, django_application, gate_for),
        "websocket": TickerConsumer.as_asgi(journal=FileJournal()),
    }
)
