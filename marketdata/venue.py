"""The one interface between the broker and the exchanges that it trades on.

To add a venue, subclass `Venue` and name the class in `KITE_VENUE`. `sandbox.adapter.SimulatedVenue` is an example.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from typing import NamedTuple

import msgspec
from django.conf import settings
from django.utils.module_loading import import_string

from marketdata.candles.bars import Bar
from marketdata.contracts import Listing
from marketdata.corporate_actions import AllotmentTerms, Rebase
from marketdata.models import Instrument
from marketdata.renames.matching import Move
from marketdata.span import SimulatedRates
from marketdata.venue_records import AuctionRecord, FixSessionSettings, OrderRecord, VenueChanges


class FeedAddresses(NamedTuple):
    """A venue's feed addresses, each `host:port`."""

    lines: list[str]  # where the feed's UDP packets arrive
    recovery: list[str]  # where each engine retransmits gaps and gives snapshots, by TCP


class Venue(ABC):
    """A venue's orders, feed, records and files. An instance is made for each use, so it should be cheap to make."""

    def fix_sessions(self) -> list[FixSessionSettings]:
        """Returns the FIX sessions that the gateway is to keep. Logs hide only the passwords in KITE_FIX_LINES."""
        return msgspec.convert(settings.FIX_LINES, list[FixSessionSettings])

    def feed_addresses(self) -> FeedAddresses:
        return FeedAddresses(settings.FEED_LINES, settings.FEED_RECOVERY)

    @abstractmethod
    def changes(self, after: str) -> VenueChanges:
        """Returns the page of today's orders and trades after a bookmark.

        An empty bookmark, or an earlier day's, asks for the day's first page.
        """

    @abstractmethod
    def orders(self, cl_ord_ids: Iterable[str]) -> list[OrderRecord]:
        """Returns the exchange's record of each of these orders that it knows."""

    @abstractmethod
    def auctions(self) -> list[AuctionRecord]:
        """Returns the buy-in auctions that are running."""

    def all_changes(self, after: str) -> Iterator[VenueChanges]:
        """Yields every page from a bookmark up to the present."""
        while not (page := self.changes(after)).is_last:
            yield page
            after = page.bookmark
        yield page

    def fetch_files(self, day: date) -> None:  # noqa: B027 - by default, staff put them there
        """Puts the day's clearing files in the inbox, just before they are reconciled."""

    # Only a simulated venue needs the rest. A real one publishes its rates and history, and knows its own listings.

    def simulated_rates(self, day: date) -> SimulatedRates | None:
        """Returns made-up rates for contracts that no loaded file covers. With None, such a contract is refused."""
        return None

    def past_candles(self, instrument: Instrument, minutes: int, first_s: int, last_s: int) -> list[Bar]:
        """Returns made-up candles, oldest first. From the first on any day, they replace that day's recorded ones."""
        return []

    def list_instruments(self, listings: Collection[Listing]) -> None:  # noqa: B027
        """Called with the instruments in a file, once its load has committed."""

    def announce_action(self, exchange: str, symbol: str, ex_date: date, rebase: Rebase) -> None:  # noqa: B027
        """Called once a corporate action has committed. A `Rebase` that changes nothing cancels one."""

    def announce_renames(self, moves: Collection[Move]) -> None:  # noqa: B027
        """Called once changes of symbol or series have committed."""

    def announce_calendar(self) -> None:  # noqa: B027
        """Called once a change to the calendar has committed."""

    def announce_allotment(self, symbol: str, ex_date: date, terms: AllotmentTerms | None) -> None:  # noqa: B027
        """Called once an action that allots shares, or a change to its dates, has committed. None cancels one."""

    def lodge_subscription(self, client_id: str, symbol: str, ex_date: date, shares: int) -> None:  # noqa: B027
        """Called with the shares that a client takes up with the entitlement `symbol`, which ends on `ex_date`."""

    def lodge_holdings(self, client_ids: Collection[str]) -> None:  # noqa: B027
        """Called with clients who have brought shares or positions, once their accounts have committed."""


def current() -> Venue:
    """Returns the venue that `KITE_VENUE` names."""
    venue: Venue = import_string(settings.VENUE)()
    return venue
