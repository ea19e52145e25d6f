"""The one ASGI application. `web`, `api` and `ticker` all run it, and each can serve every route."""

import os
from collections.abc import Awaitable, Callable

from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.wsgi import get_wsgi_application

from ops.startup_checks import refuse_if_unsafe

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kite.settings")
refuse_if_unsafe()
django_application = get_wsgi_application()

from common.http.background import BackgroundWsgi  # noqa: E402
from common.http.envelope import MAX_BODY_BYTES  # noqa: E402
from common.http.hot import HotRoutes, Receive, Scope, Send  # noqa: E402
from common.http.wsgi import ThreadedWsgi, stated_length  # noqa: E402
from common.process import tune_garbage_collector  # noqa: E402 - these need the apps loaded
from kite import capacity  # noqa: E402
from kite.routes import HOT_ROUTES  # noqa: E402
from streaming.consumer import TickerConsumer  # noqa: E402
from streaming.order_update_log import OrderUpdateLog  # noqa: E402

_django = ThreadedWsgi(django_application, capacity.DJANGO_THREADS)
_workers = BackgroundWsgi()
_reports = ThreadedWsgi(_workers, capacity.REPORT_PROCESSES, _workers.thread_time)


def _to_django(scope: Scope, receive: Receive, send: Send) -> Awaitable[float]:
    return (_reports if scope["path"].startswith(capacity.REPORTS) else _django)(scope, receive, send)


hot_routes = HotRoutes(HOT_ROUTES, _to_django, capacity.gate_for)


def _http(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
    if scope["path"].startswith(capacity.CONSOLE) and stated_length(scope) > MAX_BODY_BYTES:
        return _django.upload(capacity.UPLOADS, scope, receive, send)
    return hot_routes(scope, receive, send)


_ticker = TickerConsumer.as_asgi(journal=OrderUpdateLog())
application: Callable[..., Awaitable[None]] = ProtocolTypeRouter({"http": _http, "websocket": _ticker})
if settings.SANDBOX:
    from sandbox.asgi import in_front_of

    application = in_front_of(application)
tune_garbage_collector()
