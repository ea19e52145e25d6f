"""Positions that a client brings from another system."""

from datetime import date

from django.db import transaction
from msgspec.structs import replace

from backoffice.models import Closing, OpeningPosition
from common.errors import InputError
from common.venues import CASH_VENUES, is_index
from ledger import services
from ledger.models import Book
from ledger.services import MAX_AMOUNT, Posting
from marketdata.models import Instrument
from orders import selectors, unposted
from risk.carried import Lot
from risk.terms import Product


@transaction.atomic
def load_position(
    *,
    client_id: str,
    exchange: str,
    symbol: str,
    quantity: int,
    cost_paise: int,
    mark: int = 0,
    acquired_on: date | None = None,
) -> OpeningPosition:
    """A derivative, or shares on MTF. `cost_paise` is of the whole quantity, which is negative if it is short.

    The client's opening cash is taken to include an option's premium, a future's profit up to `mark` (its last
    settlement price, in points), and the client's own part of an MTF position.
    """
    name, instruments = f"{exchange}:{symbol}", Instrument.objects.filter(is_listed=True)
    instrument = instruments.filter(exchange=exchange, symbol=symbol).first() if name.isprintable() else None
    if instrument is None or is_index(instrument.token):
        raise InputError("UNKNOWN_INSTRUMENT", f"{name} is not a listed share or contract.")
    is_share = exchange in CASH_VENUES
    if instrument.expiry and instrument.expiry < selectors.trading_date():
        raise InputError("EXPIRED", f"{name} expired on {instrument.expiry}.")
    if not 0 < (quantity if is_share else abs(quantity)) < 2**31 or quantity % instrument.lot_size:
        kind = "above zero" if is_share else f"in lots of {instrument.lot_size}"
        raise InputError("INVALID_AMOUNT", f"A position in {name} needs a quantity {kind}.")
    if not 0 < cost_paise <= MAX_AMOUNT or not 0 <= mark <= MAX_AMOUNT:
        raise InputError("INVALID_AMOUNT", f"A position in {name} needs a cost above zero.")
    if (instrument.instrument_type == "FUT") != (mark > 0):
        raise InputError(
            "INVALID_AMOUNT", f"A future needs its last settlement price, and nothing else has one: {name}."
        )

    (carry,) = unposted.locked_carries([client_id]).values()
    state, product = carry.state, Product.MTF if is_share else Product.NRML
    if Closing.objects.filter(client_id=client_id).exists():
        raise InputError("TOO_LATE", f"{client_id} has had a day closed here, so it can bring no more positions.")
    if any((lot.exchange, lot.symbol) == (exchange, symbol) for lot in state.lots):
        raise InputError("POSITION_EXISTS", f"{client_id} has an opening position in {name} already.")
    lot = Lot(exchange, symbol, product, quantity, cost_paise, mark)
    carry.state = replace(state, day=unposted.last_settled(), lots=(*state.lots, lot))
    carry.revision += 1
    carry.save()
    if is_share:
        shares = [
            Posting(Book.MTF, quantity, None, instrument.pk),
            Posting(Book.DEPOSITORY, -quantity, None, instrument.pk),
        ]
        postings = [Posting(Book.MTF, -cost_paise), Posting(Book.CAPITAL, cost_paise), *shares]
        services.post(key=f"opening-mtf:{client_id}:{name}", narration="Opening MTF position", postings=postings)
    services.announce_change([client_id])
    terms = {"product": product, "quantity": quantity, "cost_paise": cost_paise, "acquired_on": acquired_on}
    return OpeningPosition.objects.create(client_id=client_id, instrument=instrument, **terms)
