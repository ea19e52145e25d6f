"""Records the staff's correction of a trade. It overrides the RMS's row, which is left unchanged."""

from django.db import transaction
from django.db.models import Max

from common.errors import InputError
from ledger.services import announce_change
from marketdata.models import Instrument
from orders import models
from orders.model.records import Trade
from orders.unposted import IDENTITY, TERMS, locked_carries
from risk.models import Amendment
from risk.vocabulary import products_on


@transaction.atomic
def amend(trade: Trade, *, reason: str) -> None:
    """Overrides the client's trade that has the same identity. A quantity of zero voids it.

    If its day is settled, close the account again in the same transaction, as `reconciliation.corrections` does.
    """
    if not Instrument.objects.filter(exchange=trade.exchange, symbol=trade.symbol).exists():
        raise InputError("UNKNOWN_INSTRUMENT", f"There is no instrument {trade.exchange}:{trade.symbol}.")
    if trade.product not in products_on(trade.exchange):
        raise InputError("INVALID_FIELD", f"{trade.product} is not a product on {trade.exchange}.")
    if trade.quantity < 0 or trade.price <= 0:
        raise InputError("INVALID_AMOUNT", "A trade needs a price above zero and a quantity not below it.")
    (carry,) = locked_carries([trade.client_id]).values()
    identity = {name: getattr(trade, name) for name in IDENTITY}
    terms = {name: getattr(trade, name) for name in TERMS} | {"reason": reason}
    terms["seq"] = (
        trade.seq or models.AccountSequence.objects.filter(pk=carry.pk).aggregate(n=Max("seq", default=0))["n"]
    )
    Amendment.objects.update_or_create(terms, **identity)
    carry.revision += 1
    carry.save(update_fields=["revision"])
    announce_change([trade.client_id, ""])
