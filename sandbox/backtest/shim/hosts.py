"""Sends connections to Zerodha's API, login and ticker to the relay, and refuses those to its other hosts.

This works at the socket, under whichever HTTP library the program uses, so URLs and cookies look as they always do.
"""

from __future__ import annotations

import errno
import re
import socket
import sys
from functools import partial
from types import ModuleType
from typing import Any, Callable
from urllib.parse import urlsplit

from .patching import after_import, around

DOMAINS = ("kite.trade", "zerodha.com", "zerodha.net", "zerodha.tech", "zrd.sh")
SERVED = ("api.kite.trade", "kite.trade", "kite.zerodha.com", "ws.kite.trade", "ws.zerodha.com")
HTTPS_PORT = 443
# What the served hosts resolve to. Nothing listens there: `connect` swaps it for the relay's address.
STAND_IN = "127.75.73.84"
_RESOLVERS = ("getaddrinfo", "gethostbyname", "gethostbyname_ex")
_LOOK_UP_EVENTS = frozenset(("socket.getaddrinfo", "socket.gethostbyname"))
# How a request to an HTTP or a SOCKS 5 proxy begins, up to the host that it asks for.
_TO_A_PROXY = re.compile(rb"(?:CONNECT |[A-Z]+ http://|\x05\x01\x00\x03.)([\w.-]+)", re.DOTALL)

Call = Callable[..., Any]


def is_zerodhas(host: object) -> bool:
    return f".{_name(host)}".endswith(tuple(f".{domain}" for domain in DOMAINS))


def redirect(url: str, tls_port: int, certificate: str) -> None:
    """`url` is the relay's plain address, and `certificate` is what it shows on `tls_port`."""

    def connect(original: Call, sock: socket.socket, address: Any) -> Any:
        if isinstance(address, tuple) and _local(address[0]) == STAND_IN:
            if address[1] != HTTPS_PORT:
                raise OSError(errno.ECONNREFUSED, f"Zerodha's port {address[1]} is refused: this is a test run")
            address = ("127.0.0.1", tls_port)
        return original(sock, address)

    around(socket.socket, "connect", connect)
    around(socket.socket, "connect_ex", connect)
    around(socket.socket, "send", _send_unless_proxied)
    around(socket.socket, "sendall", _send_unless_proxied)
    sys.addaudithook(_refuse_look_ups)
    sys.modules["socket"].__class__ = _GuardedModule
    for name in _RESOLVERS:
        setattr(socket, name, getattr(socket, name))
    after_import("ssl", lambda ssl: _trust_only(ssl, certificate))
    after_import("http.client", lambda client: around(client.HTTPConnection, "set_tunnel", _skip_proxy))
    after_import("requests.adapters", lambda adapters: around(adapters.HTTPAdapter, "send", partial(_directly, url)))
    after_import("webbrowser", lambda browser: around(browser, "open", partial(_open_page, url)))
    after_import("gevent.monkey", lambda monkey: around(monkey, "patch_all", _refuse_green_threads))
    after_import("eventlet", lambda eventlet: around(eventlet, "monkey_patch", _refuse_green_threads))
    after_import("kiteconnect", lambda kiteconnect: _set_defaults(kiteconnect, url))
    # These two resolve names and connect in C, out of our sight. aiohttp does without the second.
    after_import("uvloop", _use_asyncios_loop)
    sys.modules["aiodns"] = None  # type: ignore[assignment]


class _GuardedModule(ModuleType):
    """Keeps the guard in front of any resolver that is put in the socket module."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, partial(_resolve, value).__call__ if name in _RESOLVERS else value)


def _resolve(resolver: Call, host: Any, *args: Any, **kwargs: Any) -> Any:
    return resolver(_local(host), *args, **kwargs)


def _local(host: Any) -> Any:
    if not is_zerodhas(host):
        return host
    if _name(host) not in SERVED:
        raise socket.gaierror(socket.EAI_NONAME, f"{_name(host)} is Zerodha's, and is refused: this is a test run")
    return STAND_IN


def _refuse_look_ups(event: str, arguments: tuple[Any, ...]) -> None:
    """Stops a library that goes around the socket module."""
    if event in _LOOK_UP_EVENTS and is_zerodhas(arguments[0]):
        raise socket.gaierror(socket.EAI_NONAME, f"{_name(arguments[0])} is not looked up: this is a test run")


def _refuse_green_threads(*args: Any, **kwargs: Any) -> None:
    raise SystemExit("gevent and eventlet replace the sockets that keep a test run from reaching Zerodha.")


def _send_unless_proxied(send: Call, sock: socket.socket, data: Any, *args: Any) -> Any:
    if (asked := _TO_A_PROXY.match(data)) and is_zerodhas(asked[1]):
        raise OSError(errno.EACCES, f"A proxy may not be asked for {_name(asked[1])}: this is a test run")
    return send(sock, data, *args)


def _directly(url: str, send: Call, adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    """Drops the proxies of `requests`, which would be shown the program's own key and token."""
    if request.url.startswith(f"{url}/") or is_zerodhas(urlsplit(request.url).hostname):
        kwargs["proxies"] = {}
    return send(adapter, request, *args, **kwargs)


def _open_page(relay: str, open_page: Call, url: str, *args: Any, **kwargs: Any) -> Any:
    parts = urlsplit(url)
    ours = relay + parts._replace(scheme="", netloc="").geturl()
    return open_page(ours if is_zerodhas(parts.hostname) else url, *args, **kwargs)


def _name(host: object) -> str:
    text = host.decode("latin-1") if isinstance(host, (bytes, bytearray)) else str(host)
    return text.lower().rstrip(".")


def _trust_only(ssl: Any, certificate: str) -> None:
    """Trusts only the relay to be Zerodha. So if a connection does get there, it ends before a token is sent."""
    ours = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ours.load_verify_locations(cadata=certificate)

    def wrap(original: Call, context: Any, *args: Any, **kwargs: Any) -> Any:
        return original(ours if is_zerodhas(kwargs.get("server_hostname")) else context, *args, **kwargs)

    around(ssl.SSLContext, "wrap_socket", wrap)
    around(ssl.SSLContext, "wrap_bio", wrap)


def _skip_proxy(set_tunnel: Call, connection: Any, host: str, port: int | None = None, *args: Any, **kw: Any) -> None:
    """Connects directly, because a proxy would look the name up itself. Programs use one to have a static IP."""
    name, _, named_port = host.partition(":")
    if is_zerodhas(name):
        connection.host, connection.port = name, int(port or named_port or HTTPS_PORT)
    else:
        set_tunnel(connection, host, port, *args, **kw)


def _set_defaults(kiteconnect: Any, url: str) -> None:
    """The login link is opened in a browser, which has no shim. The other two are quicker without TLS."""
    if hasattr(kiteconnect, "KiteTicker"):
        kiteconnect.KiteConnect._default_root_uri = url
        kiteconnect.KiteConnect._default_login_uri = f"{url}/connect/login"
        kiteconnect.KiteTicker.ROOT_URI = url.replace("http", "ws", 1)
        around(kiteconnect.KiteTicker, "_create_connection", _without_proxy)


def _without_proxy(create: Call, ticker: Any, url: str, **kwargs: Any) -> None:
    create(ticker, url, **{**kwargs, "proxy": None})


def _use_asyncios_loop(uvloop: Any) -> None:
    uvloop.Loop = sys.modules["asyncio"].SelectorEventLoop
