"""The market data routes alone, for the servers that the tests start."""

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

django_application = get_asgi_application()

from common.web.hot import HotRoutes  # noqa: E402
from marketdata.api import ROUTES  # noqa: E402
from marketdata.ticker import outlet  # noqa: E402
from marketdata.ticker.consumer import TickerConsumer  # noqa: E402

outlet.MAX_BEHIND_S = 2

application = ProtocolTypeRouter({"http": HotRoutes(ROUTES, django_application), "websocket": TickerConsumer.as_asgi()})
