"""Makes the simulated exchange follow a ticker that speaks Kite's protocol. It sends there only a subscription."""

import ipaddress
import json
import struct
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from threading import Event
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from marketdata.venues import SEGMENT_CODES, price_scale
from sandbox.exchange.client import Market

BATCH_S = 0.25
SILENCE_S = 15  # a ticker sends a heartbeat every few seconds
RETRY_S, LONGEST_RETRY_S = 1, 30
# By a packet's length: the places of its volume, if it has one, and of the previous close.
_FIELDS = {28: (None, 5), 32: (None, 5), 44: (4, 10), 184: (4, 10)}
_CDS_DIVISOR = 10**7


class SourceError(Exception):
    """The source cannot be followed. The message never has the access token in it."""


class Source(NamedTuple):
    url: str
    api_key: str
    access_token: str


class Tick(NamedTuple):
    token: int
    price: Decimal
    previous_close: Decimal
    volume: int  # the day's so far


def follow(market: Market, source: Source, names: Mapping[int, str], tell: Callable[[str], None], stop: Event) -> None:
    """Passes on the prices of `names`, which are by the source's tokens, until `stop` is set.

    While the source is away, prices stay where they were. Raises `SourceError` or `ExchangeError`.
    """
    is_local, retry_s = _check(source.url), RETRY_S
    address = f"{source.url}?{urlencode({'api_key': source.api_key, 'access_token': source.access_token})}"
    while not stop.is_set():
        try:
            with connect(address, proxy=None if is_local else True) as ticker:
                ticker.send(json.dumps({"a": "subscribe", "v": list(names)}))
                ticker.send(json.dumps({"a": "mode", "v": ["quote", list(names)]}))
                tell(f"Following {source.url}.")
                volumes: dict[int, int] = {}
                for batch in _batches(ticker, tell, stop):
                    _pass_on(market, [each for each in batch if each.token in names and each.price > 0], names, volumes)
                    retry_s = RETRY_S
        except (OSError, WebSocketException) as error:
            if isinstance(error, InvalidStatus) and 400 <= (status := error.response.status_code) < 429:
                raise SourceError(
                    f"{source.url} answered {status}: check the URL, the API key and the token."
                ) from None
            tell(f"No prices from {source.url} ({type(error).__name__}), so ours stand still. Retrying in {retry_s} s.")
            stop.wait(retry_s)
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)


def ticks_in(frame: bytes) -> Iterator[Tick]:
    """Decodes a binary message. A heartbeat has no ticks, and a packet with only a price is passed over."""
    offset = 2
    try:
        for _ in range(int.from_bytes(frame[:2]) if len(frame) > 1 else 0):
            (length,) = struct.unpack_from(">H", frame, offset)
            if length in _FIELDS:
                fields, (volume, close) = struct.unpack_from(f">{length // 4}I", frame, offset + 2), _FIELDS[length]
                token = fields[0]
                divisor = Decimal(_CDS_DIVISOR if token & 0xFF == SEGMENT_CODES["CDS"] else price_scale(token))
                yield Tick(token, fields[1] / divisor, fields[close] / divisor, fields[volume] if volume else 0)
            offset += 2 + length
    except struct.error:
        raise SourceError("The source sent a message that is not in Kite's format.") from None


def _check(url: str) -> bool:
    """Returns whether the source is on this machine. Raises `SourceError` if the token cannot be sent there safely."""
    scheme = host = query = ""
    is_local = False
    with suppress(ValueError):
        parts = urlsplit(url)
        scheme, host, query, _ = parts.scheme, parts.hostname or "", parts.query or parts.username or "", parts.port
        is_local = host == "localhost" or ipaddress.ip_address(host).is_loopback
    if not host or query or scheme not in (("ws", "wss") if is_local else ("wss",)):
        raise SourceError("Give the ticker's URL as wss://HOST, with no key or token in it. ws:// is for this machine.")
    return is_local


def _batches(ticker: ClientConnection, tell: Callable[[str], None], stop: Event) -> Iterator[list[Tick]]:
    """The latest tick of each instrument, a few times a second. Raises `TimeoutError` if the source falls silent."""
    heard_at = time.monotonic()
    while not stop.is_set():
        latest: dict[int, Tick] = {}
        due_at = time.monotonic() + BATCH_S
        with suppress(TimeoutError):
            while (left_s := due_at - time.monotonic()) > 0:
                message, heard_at = ticker.recv(left_s), time.monotonic()
                if isinstance(message, bytes):
                    latest |= {each.token: each for each in ticks_in(message)}
                elif complaint := _complaint(message):
                    tell(f"The source says {complaint[:200]!r}.")
        if time.monotonic() > heard_at + SILENCE_S:
            raise TimeoutError
        yield list(latest.values())


def _complaint(message: str) -> str:
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        said = json.loads(message)
        return str(said["data"]) if said["type"] == "error" else ""
    return ""


def _pass_on(market: Market, ticks: list[Tick], names: Mapping[int, str], volumes: dict[int, int]) -> None:
    if ticks:
        traded = {each.token: max(each.volume - volumes.get(each.token, each.volume), 0) for each in ticks}
        market.follow({names[each.token]: (each.price, each.previous_close, traded[each.token]) for each in ticks})
        volumes |= {each.token: each.volume for each in ticks}
