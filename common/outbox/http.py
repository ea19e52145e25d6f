"""Posting to a URL that a client chose."""

import asyncio
from collections.abc import Mapping

import aiohttp
from requests import RequestException
from requests_hardened.ip_filter import InvalidIPAddress, filter_host  # type: ignore[import-untyped]
from yarl import URL

from common.outbox.delivery import DeliveryError

TIMEOUT_S = 5


def post(url: str, body: bytes, headers: Mapping[str, str], *, allow_loopback: bool) -> None:
    """Raises DeliveryError unless a public address answers 2xx in time.

    requests-hardened vets the address. aiohttp sends, because the timeouts of `requests` start again with each
    byte received, so a receiver could hold a thread for as long as it liked.
    """
    try:
        target = URL(url)
        address = filter_host(target.raw_host or "", target.port or 0, allow_loopback=allow_loopback)
        status = asyncio.run(_send(target, address.strip("[]"), body, headers))
    except InvalidIPAddress as error:
        raise DeliveryError(f"The URL resolves to {error}, which is not a public address.") from None
    except TimeoutError:
        raise DeliveryError(f"No answer in {TIMEOUT_S} seconds.") from None
    except (RequestException, aiohttp.ClientError, ValueError) as error:
        raise DeliveryError(str(error)) from None
    if not 200 <= status < 300:
        raise DeliveryError(f"The answer was HTTP {status}.")


async def _send(target: URL, address: str, body: bytes, headers: Mapping[str, str]) -> int:
    """Connects to the very address that was vetted, through no proxy, and reads none of the answer's body."""
    async with (
        asyncio.timeout(TIMEOUT_S),
        aiohttp.ClientSession(auto_decompress=False) as session,
        session.post(
            target.with_host(address),
            data=body,
            headers={**headers, "Host": target.host_port_subcomponent or ""},
            server_hostname=target.raw_host if target.scheme == "https" else None,
            allow_redirects=False,
        ) as response,
    ):
        return response.status
