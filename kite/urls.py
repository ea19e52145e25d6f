"""The root URL configuration and error handlers."""

from django.conf import settings
from django.urls import include, path

_APPS = (
    "accounts",
    "marketdata.candles",
    "marketdata.watchlists",
    "marketdata",
    "funds",
    "orders",
    "triggers",
    "notifications",
    "orders.baskets",
    "backoffice.reports",
    "console",
    "dashboard",
    "kite.openapi",
)

urlpatterns = [path("", include(f"{app}.urls")) for app in _APPS]
if settings.SANDBOX:
    urlpatterns.append(path("", include("sandbox.urls")))

handler400 = "common.http.drf.bad_request"
handler403 = "common.http.drf.forbidden"
handler404 = "common.http.drf.not_found"
handler500 = "common.http.drf.server_error"
