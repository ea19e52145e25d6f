"""The client who keeps within a new app's limits, and whose calls are timed."""

import itertools
import json
import time
from collections import deque
from collections.abc import Mapping
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

from accounts.credentials import Credentials
from accounts.limits import KITE_READS
from benchmarks.fairness.clients import ABOVE_THE_MARKET, BELOW_THE_MARKET, SHARE, order_form
from sandbox.load import Result

KINDS = ("orders", "exits", "GTTs")
CALLS_PER_S = 9  # so the orders and exits together stay under 400 a minute
PATIENCE_S = 30

_LEG = {"transaction_type": "SELL", "quantity": 1, "product": "CNC", "order_type": "LIMIT", "price": BELOW_THE_MARKET}
_GTT = {
    "type": "single",
    "condition": json.dumps(SHARE | {"trigger_values": [BELOW_THE_MARKET], "last_price": 1500}),
    "orders": json.dumps([SHARE | _LEG]),
}


class Bystander:
    def __init__(self, url: str, client: Credentials) -> None:
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE_S)
        self._headers = {"Authorization": client.authorization, "Content-Type": "application/x-www-form-urlencoded"}
        self._refusals: list[str] = []
        self._order_ids: list[str] = []
        self._gtt_id = 0
        self._gtt_calls = itertools.cycle([self._make_gtt, self._read_gtt, self._delete_gtt])

    def trade(self, seconds: float, results: Mapping[str, Result]) -> None:
        """Makes each kind of call in turn. Latency counts from when a call was due."""
        calls = {
            "orders": lambda: self._place("BUY", BELOW_THE_MARKET),
            "exits": lambda: self._place("SELL", ABOVE_THE_MARKET),
            "GTTs": lambda: next(self._gtt_calls)(),  # noqa: PLW0108
        }
        started_at, answered_at = time.perf_counter(), deque[float](maxlen=KITE_READS.others)
        for number, kind in zip(range(round(seconds * CALLS_PER_S)), itertools.cycle(KINDS)):
            due_at = started_at + number / CALLS_PER_S
            # After a slow answer, making up all the calls at once would pass the app's limits.
            allowed_at = answered_at[0] + 1 if len(answered_at) == answered_at.maxlen else due_at
            time.sleep(max(0.0, max(due_at, allowed_at) - time.perf_counter()))
            calls[kind]()
            answered_at.append(time.perf_counter())
            results[kind].sent += 1
            results[kind].latencies_s.append(time.perf_counter() - due_at)

    def failures(self) -> list[str]:
        """The calls that were refused, and the orders that were taken but do not rest at the exchange."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            book = {order["order_id"]: order["status"] for order in self._call("GET", "/orders") or ()}
            astray = {each: book.get(each, "missing") for each in self._order_ids if book.get(each) != "OPEN"}
            if set(astray.values()) <= {"REJECTED"} or time.monotonic() > deadline:
                self._connection.close()
                return [*self._refusals, *(f"order {each} is {status}" for each, status in astray.items())]
            time.sleep(0.5)

    def _place(self, side: str, price: int) -> None:
        if placed := self._call("POST", "/orders/regular", order_form(side, 1, price)):
            self._order_ids.append(placed["order_id"])

    def _make_gtt(self) -> None:
        if made := self._call("POST", "/gtt/triggers", _GTT):
            self._gtt_id = made["trigger_id"]

    def _read_gtt(self) -> None:
        self._call("GET", f"/gtt/triggers/{self._gtt_id}")

    def _delete_gtt(self) -> None:
        self._call("DELETE", f"/gtt/triggers/{self._gtt_id}")

    def _call(self, method: str, path: str, form: Mapping[str, object] | None = None) -> Any:
        self._connection.request(method, path, urlencode(form or {}), self._headers)
        reply = json.load(self._connection.getresponse())
        if reply["status"] != "success":
            self._refusals.append(f"{method} {path}: {reply['code']}, {reply['message']}")
            return None
        return reply["data"]
