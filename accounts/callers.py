"""Finds a request's IP address and user agent."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest

from common.http.hot import Request

MAX_DEVICE_LENGTH = 200
MAX_FORWARDED_BYTES = 512

Networks = tuple[IPv4Network | IPv6Network, ...]


class Caller(NamedTuple):
    address: str  # empty if it is not known
    device: str


def as_hot_request(request: Request | HttpRequest) -> Request:
    """Converts a Django request to a hot route's `Request`, so that one set of rules serves both."""
    if isinstance(request, Request):
        return request
    scope = {"method": request.method, "path": request.path, "client": (request.META.get("REMOTE_ADDR", ""), 0)}
    headers = {name.lower().encode(): text.encode("latin-1", "replace") for name, text in request.headers.items()}
    return Request(scope, headers, b"")


def caller_of(request: Request | HttpRequest) -> Caller:
    request = as_hot_request(request)
    peer, headers = request.scope.get("client"), request.headers
    return _caller(
        peer[0] if peer else "",
        headers.get(b"x-forwarded-for", b"")[-MAX_FORWARDED_BYTES:],
        headers.get(b"user-agent", b"")[:MAX_DEVICE_LENGTH],
    )


@lru_cache(maxsize=65_536)
def _caller(peer: str, forwarded: bytes, agent: bytes) -> Caller:
    """Finds the caller's address, trusting only the X-Forwarded-For entries that our own proxies appended."""
    hops = forwarded.decode("latin-1").split(",") if forwarded else []
    while hops and is_within(peer, networks(*settings.TRUSTED_PROXIES)):
        peer = hops.pop().strip()
    device = "".join(chr(byte) if 32 <= byte < 127 else "?" for byte in agent)
    return Caller(str(parse_address(peer) or ""), device)


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


@lru_cache(maxsize=4096)
def networks(*texts: str) -> Networks:
    return tuple(ip_network(text.strip()) for text in texts)


def is_within(address: str, allowed: Networks) -> bool:
    parsed = parse_address(address)
    return parsed is not None and any(parsed in network for network in allowed)
