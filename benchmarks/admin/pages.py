"""Walks the console as a superuser: its menu, its forms, the first link to each other page, and each list's search."""

import re
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping
from html import unescape
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import resolve
from django.utils.html import strip_tags

from accounts import selectors
from console.blocks import url
from console.control.operations import OPERATIONS
from console.site import site
from orders.models import Order
from sandbox.demo.identity import Demo

# A page may skip a query or two when a table is empty. One for each row would add fifty.
SLACK = 3


class Timing(NamedTuple):
    path: str
    ms: float
    queries: int
    html: str


def signed_in(demo: Demo) -> Client:
    browser = Client(HTTP_HOST="127.0.0.1")
    browser.post(demo.console, {"name": "demo.admin1"})
    return browser


def timed(browser: Client, path: str, tries: int) -> Timing:
    """The median."""
    times = []
    for _ in range(tries):
        with CaptureQueriesContext(connection) as queries:
            started = time.perf_counter()
            response = browser.get(path)
            times.append((time.perf_counter() - started) * 1000)
        if response.status_code >= 500 or "login" in response.headers.get("Location", ""):
            raise RuntimeError(f"{path} answered with {response.status_code}.")
        if response.status_code == 400 and "took too long" in response.text:
            break
    is_html = response.headers["Content-Type"].startswith("text/html")
    return Timing(path, statistics.median(times), len(queries), response.text if is_html else "")


def searches(client_id: str) -> list[tuple[str, str]]:
    client, order = selectors.client(client_id), Order.objects.filter(client_id=client_id).first()
    texts = {"id": client.id, "name": client.name, "common name": "crowd", "e-mail": client.email}
    texts |= {"phone": client.phone, "order id": str(order), "nothing": "nobody at all"}
    return [
        *((f"clients, by {kind}", url("clients", q=text)) for kind, text in texts.items()),
        *((f"{name}, by client", url(name, q=client_id)) for name in ("orders", "trades", "ledger")),
        ("client, of the crowd", url("client", client_id)),
        ("readings, of an hour", url("readings", window="1 hour")),
    ]


def walk(browser: Client, more: Iterable[tuple[str, str]], tries: int) -> dict[str, Timing]:
    first = ["index", "readings", "search", *(f"do-{name}" for name in OPERATIONS)]
    browser.get(url("index"))
    waiting, found = [*((name, url(name)) for name in first), *more], dict[str, Timing]()
    for name, path in waiting:
        if name not in found:
            found[name] = timed(browser, path, tries)
            waiting += _onward(name, found[name])
    return found


def not_reached(found: Mapping[str, Timing]) -> list[str]:
    """Pages of a record of which there is none."""
    return [name for name, route in site.routes.items() if route.roles is not None and name not in found]


def _onward(name: str, page: Timing) -> Iterator[tuple[str, str]]:
    is_plain = "," not in name
    for tag, address in re.findall(r'(<a [^>]*)href="(/admin/[^"]*|\?[^"]*)"', page.html):
        path = urljoin(page.path, unescape(address))
        if not address.startswith("?"):
            yield resolve(urlsplit(path).path).url_name or "", path
        elif is_plain:
            yield f"{name}, {'next page' if 'next' in tag else unescape(address)}", path
    if is_plain and 'class="wide" type="search"' in page.html:
        yield f"{name}, for nothing", f"{page.path}?q=nothing"
        rows = re.findall(r"<tbody><tr>(.*?)</tr>", page.html, re.DOTALL)
        for column, cell in enumerate(re.findall(r"<td[^>]*>(.*?)</td>", rows[-1])[:4] if rows else ()):
            yield f"{name}, for column {column + 1}", url(name, q=unescape(strip_tags(cell)))
