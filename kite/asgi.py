"""The one ASGI application. `web`, `api` and `ticker` all run it, and each can serve every route."""

import os

from channels.routing import ProtocolTypeRouter
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kite.settings")
django_application = get_wsgi_application()

from common.monitoring import health  # noqa: E402 - these need the apps loaded
from common.process import tune_garbage_collector  # noqa: E402
from common.web.hot import HotRoutes  # noqa: E402
from common.web.wsgi import OnThreads  # noqa: E402
from kite.capacity import DJANGO_THREADS, gate_for  # noqa: E402
from marketdata import api as quotes  # noqa: E402
from marketdata.ticker.consumer import TickerConsumer  # noqa: E402
from orders.api import routes as orders  # noqa: E402
from orders.updates import Journal  # noqa: E402

application = ProtocolTypeRouter(
    {
        "http": HotRoutes(
            [*orders.ROUTES, *quotes.ROUTES, *health.ROUTES], OnThreads(django_application, DJANGO_THREADS), gate_for
        ),
        "websocket": TickerConsumer.as_asgi(journal=Journal()),
    }
)
tune_garbage_collector()
