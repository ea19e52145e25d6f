"""Sends connections to Zerodha's API, login and ticker to the relay, and refuses those to its other hosts.

This works at the socket, under whichever HTTP library the program uses, so URLs and cookies look as they always do.
"""

from __future__ import annotations

import errno
import socket
import sys
from functools import partial
from types import ModuleType
from typing import Any, Callable

from .patching import after_import, around

DOMAINS = ("kite.trade", "zerodha.com", "zerodha.net", "zerodha.tech", "zrd.sh")
SERVED = ("api.kite.trade", "kite.trade", "kite.zerodha.com", "ws.kite.trade", "ws.zerodha.com")
HTTPS_PORT = 443
# What the served hosts resolve to. Nothing listens there: `connect` swaps it for the relay's address.
STAND_IN = "127.75.73.84"
_RESOLVERS = ("getaddrinfo", "gethostbyname", "gethostbyname_ex")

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
    sys.modules["socket"].__class__ = _GuardedModule
    for name in _RESOLVERS:
        setattr(socket, name, getattr(socket, name))
    after_import("ssl", lambda ssl: _trust_only(ssl, certificate))
    after_import("http.client", lambda client: around(client.HTTPConnection, "set_tunnel", _skip_proxy))
    after_import("kiteconnect", lambda kiteconnect: _set_defaults(kiteconnect, url))
    # These two resolve names and connect in C, out of our sight. aiohttp does without the second.
    after_import("uvloop", _use_asyncios_loop)
    sys.modules["aiodns"] = None  # type: ignore[assignment]


class _GuardedModule(ModuleType):
    """Keeps the guard in front of any resolver that is put in the socket module, as gevent's is."""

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
        around(kiteconnect.KiteConnect, "__init__", _without_proxies)
        around(kiteconnect.KiteTicker, "_create_connection", _without_proxy)


def _without_proxies(init: Call, kite: Any, *args: Any, **kwargs: Any) -> None:
    init(kite, *args, **kwargs)
    kite.proxies = {}


def _without_proxy(create: Call, ticker: Any, url: str, **kwargs: Any) -> None:
    create(ticker, url, **{**kwargs, "proxy": None})


def _use_asyncios_loop(uvloop: Any) -> None:
    uvloop.Loop = sys.modules["asyncio"].SelectorEventLoop
