"""The baseline: Django's own admin over the same tables, with the same columns and the same searches."""

from pathlib import Path

from django.conf import settings
from django.contrib import admin
from django.test import Client as Browser
from django.test import override_settings
from django.urls import path

from accounts.models import Client
from benchmarks.admin.pages import timed
from console.blocks import url
from orders.models import Order

site = admin.AdminSite("stock")
site.register(
    Client,
    list_display=("id", "name", "email", "phone", "segments"),
    list_select_related=("user",),
    search_fields=("=id", "^name", "=user__email", "=phone"),
    list_per_page=50,
)
site.register(
    Order,
    list_display=("order_id", "client_id", "symbol", "side", "product", "quantity", "price", "state"),
    search_fields=("=order_id", "=client_id"),
    list_per_page=50,
)
urlpatterns = [path("stock/", site.urls)]


def compare(browser: Browser, client_id: str) -> dict[str, tuple[float, float]]:
    """Our milliseconds, and the stock admin's."""
    pairs = {
        f"{name}{query and ', searched'}": (url(name) + query, f"/stock/{table}/{query}")
        for name, table in (("clients", "accounts/client"), ("orders", "orders/order"))
        for query in ("", f"?q={client_id}")
    }
    ours = {name: timed(browser, own, 3).ms for name, (own, _) in pairs.items()}
    templates = [{**settings.TEMPLATES[0], "DIRS": [Path(admin.__file__).parent / "templates"]}]
    with override_settings(ROOT_URLCONF=__name__, TEMPLATES=templates):
        return {name: (ours[name], timed(browser, stock, 3).ms) for name, (_, stock) in pairs.items()}
