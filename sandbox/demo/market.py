"""The controls of a running demo's market."""

from pathlib import Path
from typing import Any, Self

import requests

from sandbox.demo.identity import Demo
from sandbox.exchange.client import TIMEOUT_S, ExchangeError, Json, Market

# The exchange itself waits for the broker after these.
_SETTLED = ("/advance", "/run-until", "/catch-up")


class DemoMarket(Market):
    """Market controls that return only once the broker has seen their effects, so a test can assert at once."""

    def __init__(self, demo: Demo) -> None:
        super().__init__(demo.market.url, demo.market.token)
        self._web = demo.web

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls(Demo.read(folder))

    def reset(self) -> Json:
        """Clears every order and trade at the broker and the exchange, and returns the market to its first 09:15."""
        self._ask_broker("reset")
        return self.status()

    def _call(self, method: str, path: str, arguments: Any) -> bytes:
        answer = super()._call(method, path, arguments)
        if method != "GET" and path not in _SETTLED:
            self._ask_broker("catch-up")
        return answer

    def _ask_broker(self, action: str) -> None:
        try:
            reply = self._http.post(f"{self._web}/demo/{action}", timeout=TIMEOUT_S)
        except requests.RequestException as error:
            raise ExchangeError(f"The broker at {self._web} is not answering.") from error
        if not reply.ok:
            raise ExchangeError(reply.json()["message"])
