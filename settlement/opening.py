"""Positions that clients bring from another system."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from django.db import transaction

from common.errors import InputError
from ledger import services
from ledger.models import Book
from ledger.services import MAX_AMOUNT, DraftEntry, Posting
from marketdata.models import Instrument
from marketdata.venues import CASH_VENUES
from orders import selectors, unposted
from risk.carried import Carried, Lot
from risk.models import Carry
from risk.vocabulary import Product
from settlement.models import OpeningPosition

ROWS_PER_INSERT = 2000


class ImportedPosition(NamedTuple):
    """An imported derivative or MTF position. `cost_paise` is for the whole quantity, which is negative if short.

    The client's opening cash is taken to include an option's premium, a future's profit up to `mark` (its last
    settlement price, in points), and the client's own part of an MTF position.
    """

    client_id: str
    instrument: Instrument
    quantity: int
    cost_paise: int
    mark: int = 0
    acquired_on: date | None = None

    @property
    def product(self) -> Product:
        return Product.MTF if self.instrument.exchange in CASH_VENUES else Product.NRML

    def check(self, today: date) -> None:
        instrument, quantity, is_share = self.instrument, self.quantity, self.product is Product.MTF
        if instrument.expiry and instrument.expiry < today:
            raise InputError("EXPIRED", f"{instrument} expired on {instrument.expiry}.")
        if not 0 < (quantity if is_share else abs(quantity)) < 2**31 or quantity % instrument.lot_size:
            kind = "above zero" if is_share else f"in lots of {instrument.lot_size}"
            raise InputError("INVALID_AMOUNT", f"A position in {instrument} needs a quantity {kind}.")
        if not 0 < self.cost_paise <= MAX_AMOUNT or not 0 <= self.mark <= MAX_AMOUNT:
            raise InputError("INVALID_AMOUNT", f"A position in {instrument} needs a cost above zero.")
        if (instrument.instrument_type == "FUT") != (self.mark > 0):
            message = f"A future needs its last settlement price, and nothing else has one: {instrument}."
            raise InputError("INVALID_AMOUNT", message)


@transaction.atomic
def load_positions(positions: Sequence[ImportedPosition]) -> None:
    """Stores opening positions. A client's must all come in one call, before any of its days is closed."""
    today, last_settled = selectors.trading_date(), unposted.last_settled()
    lots: defaultdict[str, list[Lot]] = defaultdict(list)
    for each in positions:
        each.check(today)
        name = each.instrument.exchange, each.instrument.symbol
        lots[each.client_id].append(Lot(*name, each.product, each.quantity, each.cost_paise, each.mark))
    if late := Carry.objects.filter(pk__in=lots).first():
        raise InputError("TOO_LATE", f"{late.pk} has positions or a closed day here already, so it can bring no more.")
    carries = [Carry(client_id=client_id, revision=1) for client_id in sorted(lots)]
    for carry in carries:
        carry.state = Carried(last_settled, tuple(lots[carry.pk]))
    Carry.objects.bulk_create(carries, ROWS_PER_INSERT)
    OpeningPosition.objects.bulk_create(map(_record, positions), ROWS_PER_INSERT)
    services.post_all([_funding(each, today) for each in positions if each.product is Product.MTF])
    services.announce_change([*lots, ""])  # the last has the RMS look for positions that it is not watching


def _record(position: ImportedPosition) -> OpeningPosition:
    terms = {name: value for name, value in position._asdict().items() if name != "mark"}
    return OpeningPosition(product=position.product, **terms)


def _funding(position: ImportedPosition, today: date) -> DraftEntry:
    share, quantity, cost_paise = position.instrument, position.quantity, position.cost_paise
    postings = [
        Posting(Book.MTF, -cost_paise),
        Posting(Book.CAPITAL, cost_paise),
        Posting(Book.MTF, quantity, None, share.pk),
        Posting(Book.DEPOSITORY, -quantity, None, share.pk),
    ]
    return DraftEntry(f"opening-mtf:{position.client_id}:{share}", "Opening MTF position", today, postings)
