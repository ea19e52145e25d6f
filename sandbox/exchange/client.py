"""Drives the simulated exchange from a test or a script. Prices are rupees; an instrument is named like "NSE:INFY"."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import requests

from marketdata.calendar import Calendar
from marketdata.corporate_actions import AllotmentTerms
from marketdata.venue_records import AuctionRecord, OrderRecord, VenueChanges, VenueRecords
from sandbox.exchange import recordings
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.instrument_rows import InstrumentRow

__all__ = ["ExchangeError", "Market"]

ROWS_PER_REQUEST = 10_000
TIMEOUT_S = 120
# These take as long as the days that they live through.
MOVING_TIME = ("/advance", "/run-until", "/skip", "/next-day")

Json = dict[str, Any]
Rupees = float | Decimal | str


class Market:
    """A client of the exchange's control API.

    A control returns once its reports and prices have left the exchange. Any failure is an `ExchangeError`.
    """

    def __init__(self, url: str, token: str) -> None:
        self._url = url.rstrip("/")
        self._http = requests.Session()
        self._http.trust_env = False
        # A kept connection would be dead after a restart of the exchange.
        self._http.headers.update({"Authorization": f"Bearer {token}", "Connection": "close"})

    def status(self) -> Json:
        return self._json("GET", "/status")

    def book(self, instrument: str) -> Json:
        return self._json("GET", "/book", instrument=instrument)

    def pricing(self, instrument: str) -> Json:
        return self._json("GET", "/pricing", instrument=instrument)

    def recorded(self) -> list[str]:
        """The instruments whose prices come from recordings today."""
        return msgspec.json.decode(self._call("GET", "/recorded", {}), type=list[str])

    def records(self, member: str | None = None, *, open_only: bool = False) -> VenueRecords:
        query = {"member": member, "open_only": str(open_only).lower()}
        return msgspec.json.decode(self._call("GET", "/records", query), type=VenueRecords)

    def changes(self, after: str = "", member: str | None = None) -> VenueChanges:
        query = {"member": member, "after": after}
        return msgspec.json.decode(self._call("GET", "/records/changes", query), type=VenueChanges)

    def orders(self, cl_ord_ids: Iterable[str], member: str | None = None) -> list[OrderRecord]:
        asked = {"member": member, "cl_ord_ids": list(cl_ord_ids)}
        return msgspec.json.decode(self._call("POST", "/records/orders", asked), type=list[OrderRecord])

    def auctions(self) -> list[AuctionRecord]:
        return msgspec.json.decode(self._call("GET", "/auctions", {}), type=list[AuctionRecord])

    def instruments_csv(self, *, with_loaded: bool = False) -> str:
        return self._call("GET", "/instruments.csv", {"with_loaded": str(with_loaded).lower()}).decode()

    def file(self, kind: str) -> str:
        """Today's `var`, `bands`, `span` or `ban` file."""
        return self._call("GET", f"/files/{kind}", {}).decode()

    def load_instruments(self, rows: Iterable[InstrumentRow | Mapping[str, Any]]) -> Json:
        return msgspec.json.decode(self._call("POST", "/instruments", list(rows)), type=Json)

    def preopen(self, venue: str | None = None) -> Json:
        return self._json("POST", "/phase", phase="PRE_OPEN", venue=venue)

    def open(self, venue: str | None = None) -> Json:
        return self._json("POST", "/phase", phase="OPEN", venue=venue)

    def closing_auction(self, venue: str | None = None) -> Json:
        return self._json("POST", "/phase", phase="CLOSING_AUCTION", venue=venue)

    def post_close(self, venue: str | None = None) -> Json:
        """End normal trading in shares, and take orders at the closing price."""
        return self._json("POST", "/phase", phase="POST_CLOSE", venue=venue)

    def close(self, venue: str | None = None) -> Json:
        """Close the market for the day: orders expire, and the clearing files are written."""
        return self._json("POST", "/phase", phase="CLOSED", venue=venue)

    def advance(self, by: str | float | timedelta) -> Json:
        """Let market time pass: seconds, or a span such as "1m" or "1h30m". Returns once the broker has caught up."""
        return self._json("POST", "/advance", by=f"{by.total_seconds():f}" if isinstance(by, timedelta) else by)

    def run_until(self, to: str | time | datetime) -> Json:
        """Let market time pass until "15:15" today, or any later moment, such as "2027-01-09 20:00". Both are IST."""
        return self._json("POST", "/run-until", to=to)

    def catch_up(self) -> Json:
        """Wait, without moving time, until the broker has nothing left to do: every order so far has its answer."""
        return self._json("POST", "/catch-up")

    def skip_to(self, to: str | time | datetime) -> Json:
        """Skip to a later time today, such as "15:20", or a later day, such as "2027-01-05 10:00". Both are IST."""
        return self._json("POST", "/skip", to=to)

    def next_day(self, at: str | time | None = None) -> Json:
        """Close today, and begin the next day on which NSE trades. By default it begins at the open."""
        return self._json("POST", "/next-day", at=at)

    def set_calendar(self, calendar: Calendar) -> Json:
        """Replace the holidays and special sessions. A broker that is connected puts its own back."""
        return msgspec.json.decode(self._call("POST", "/calendar", {"entries": calendar.entries}), type=Json)

    def set_speed(self, speed: float) -> Json:
        return self._json("POST", "/speed", speed=speed)

    def reset(self) -> Json:
        return self._json("POST", "/reset")

    def halt(self, instrument: str | None = None) -> Json:
        return self._json("POST", "/halt", instrument=instrument)

    def resume(self, instrument: str | None = None, auction_seconds: float = 0) -> Json:
        """Collect orders for `auction_seconds` of market time, then reopen by auction."""
        return self._json("POST", "/resume", instrument=instrument, auction_seconds=auction_seconds)

    def move_price(self, instrument: str, price: Rupees, quantity: int | None = None) -> Json:
        return self._json("POST", "/price", instrument=instrument, price=price, quantity=quantity)

    def fill(
        self, order_id: str | int, quantities: int | Sequence[int] | None = None, price: Rupees | None = None
    ) -> Json:
        """Trade against an open order, one trade for each quantity. By default all of it, at its own price."""
        pieces = [quantities] if isinstance(quantities, int) else quantities
        return self._json("POST", "/fill", order_id=order_id, quantities=pieces, price=price)

    def provide_liquidity(self, instrument: str) -> Json:
        return self._json("POST", "/liquidity", instrument=instrument)

    def set_holding(self, client: str, instrument: str, quantity: int) -> Json:
        """Tell the depository what a client holds."""
        return self._json("POST", "/holdings", client=client, instrument=instrument, quantity=quantity)

    def set_position(self, client: str, instrument: str, quantity: int) -> Json:
        """Tell the clearing house what a client has brought forward in a derivative."""
        return self._json("POST", "/positions", client=client, instrument=instrument, quantity=quantity)

    def bring_forward(self, rows: Iterable[tuple[str, str, int]]) -> None:
        """Set many holdings and positions at once. Each row is a client, an instrument and a quantity."""
        named = ({"client": client, "instrument": name, "quantity": quantity} for client, name, quantity in rows)
        while some := list(islice(named, ROWS_PER_REQUEST)):
            self._call("POST", "/brought-forward", some)

    def corporate_action(
        self, instrument: str, ex_date: str | date, old_shares: int = 1, new_shares: int = 1, dividend_paise: int = 0
    ) -> Json:
        """Announce a split, bonus or dividend. On the ex-date, every `old_shares` become `new_shares`."""
        terms = {"old_shares": old_shares, "new_shares": new_shares, "dividend_paise": dividend_paise}
        return self._json("POST", "/corporate-actions", instrument=instrument, ex_date=ex_date, **terms)

    def allot(self, symbol: str, ex_date: date, terms: AllotmentTerms | None) -> Json:
        """Announce the shares that an action on `symbol` allots, or with None call them off."""
        return self._json("POST", "/allotments", symbol=symbol, ex_date=ex_date, terms=terms)

    def subscribe(self, client: str, symbol: str, ex_date: date, shares: int) -> Json:
        """Take up shares with the rights entitlement `symbol`, which ends on `ex_date`."""
        return self._json("POST", "/subscriptions", client=client, symbol=symbol, ex_date=ex_date, shares=shares)

    def rename(self, rows: Iterable[tuple[str, str, str, int, str]]) -> None:
        """Rename listings. Each row is a venue, the old symbol, and the new symbol, token and name."""
        named = (dict(zip(("venue", "old_symbol", "symbol", "token", "name"), row, strict=True)) for row in rows)
        while some := list(islice(named, ROWS_PER_REQUEST)):
            self._call("POST", "/renames", some)

    def ban(self, instrument: str, lifted: bool = False) -> Json:
        """Put a share's derivatives in ban from the next trading day, or with `lifted` take them out."""
        return self._json("POST", "/ban", instrument=instrument, lifted=lifted)

    def set_market_wide_limit(self, instrument: str, shares: int) -> Json:
        """Set the market-wide position limit of a share's derivatives. One client may hold a tenth of it."""
        return self._json("POST", "/market-wide-limit", instrument=instrument, shares=shares)

    def reject_next(self, text: str = "Rejected by the exchange.", client: str | None = None) -> Json:
        return self.fault("reject_order", times=1, text=text, client=client)

    def fault(self, kind: str, **options: object) -> Json:
        return self._json("POST", "/faults", kind=kind, **options)

    def clear_faults(self, kind: str | None = None) -> Json:
        return self._json("DELETE", "/faults", kind=kind)

    def play(self, files: Mapping[str, str | Path]) -> Json:
        """Start playing a file of ticks or candles into each instrument."""
        return self._json("POST", "/replay", prints={name: recordings.read(Path(path)) for name, path in files.items()})

    def follow(self, ticks: Mapping[str, tuple[Decimal, Decimal, int]]) -> Json:
        """Trades each instrument at a price, and holds it there. Each also has a previous close and a quantity."""
        return self._json("POST", "/follow", ticks=ticks)

    def stop_play(self) -> Json:
        return self._json("DELETE", "/replay")

    replay, stop_replay = play, stop_play

    def _json(self, method: str, path: str, /, **arguments: object) -> Json:
        return msgspec.json.decode(self._call(method, path, arguments), type=Json)

    def _call(self, method: str, path: str, arguments: Any) -> bytes:
        query, body = (arguments, None) if method == "GET" else (None, msgspec.json.encode(arguments))
        timeout_s = None if path in MOVING_TIME else TIMEOUT_S
        try:
            response = self._http.request(method, self._url + path, params=query, data=body, timeout=timeout_s)
        except requests.RequestException as error:
            raise ExchangeError(f"The exchange at {self._url} is not answering.") from error
        if response.ok:
            return response.content
        if response.headers.get("Content-Type") == "application/json":
            raise ExchangeError(response.json()["error"])
        raise ExchangeError(f"The exchange at {self._url} failed with HTTP status {response.status_code}.")
