from django.conf import settings
from django.urls import include, path

_APPS = (
    "accounts",
    "marketdata.candles",
    "marketdata.watchlists",
    "marketdata",
    "risk",
    "orders",
    "orders.triggers",
    "orders.notifications",
    "orders.baskets",
    "backoffice",
    "backoffice.documents",
    "backoffice.reports",
    "console",
    "dashboard",
    "kite.openapi",
)

urlpatterns = [path("", include(f"{app}.urls")) for app in _APPS]
if settings.SANDBOX:
    urlpatterns.append(path("demo/", include("sandbox.urls")))

handler400 = "common.web.drf.bad_request"
handler403 = "common.web.drf.forbidden"
handler404 = "common.web.drf.not_found"
handler500 = "common.web.drf.server_error"
