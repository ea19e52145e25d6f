"""The one ASGI application. `web`, `api` and `ticker` all run it, and each can serve every route."""

import os

from channels.routing import ProtocolTypeRouter
from django.core.wsgi import get_wsgi_application

from kite.safety import refuse_if_unsafe

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kite.settings")
refuse_if_unsafe()
django_application = get_wsgi_application()

from common.process import tune_garbage_collector  # noqa: E402 - these need the apps loaded
from common.web.hot import HotRoutes  # noqa: E402
from common.web.wsgi import OnThreads  # noqa: E402
from kite.capacity import DJANGO_THREADS, gate_for  # noqa: E402
from kite.routes import HOT_ROUTES  # noqa: E402
from marketdata.ticker.consumer import TickerConsumer  # noqa: E402
from orders.updates import Journal  # noqa: E402

application = ProtocolTypeRouter(
    {
        "http": HotRoutes(HOT_ROUTES, OnThreads(django_application, DJANGO_THREADS), gate_for),
        "websocket": TickerConsumer.as_asgi(journal=Journal()),
    }
)
tune_garbage_collector()
