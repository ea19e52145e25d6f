"""What a real exchange and depository would know already, the simulated ones are told by the broker."""

from collections.abc import Collection
from functools import partial
from importlib import import_module
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from backoffice.signals import action_announced
from console.backoffice.signals import book_imported
from ledger.models import Entry
from marketdata.contracts import Listing
from marketdata.signals import instruments_loaded

# Most processes never need the exchange's client.
_venue = partial(import_module, "sandbox.venue")


@receiver(instruments_loaded)
def list_instruments(rows: Collection[Listing], **_: Any) -> None:
    if settings.EXCHANGE_URL:
        _venue().list_at_exchange(rows)
        import_module("sandbox.control").await_prices(row.token for row in rows)


@receiver(action_announced)
def announce_action(**arguments: Any) -> None:
    _venue().announce_action(**arguments)


@receiver(post_save, sender=Entry)
def lodge_holdings(instance: Entry, created: bool, **_: Any) -> None:
    if created and (client_id := instance.key.removeprefix("opening:")) != instance.key:
        transaction.on_commit(lambda: _venue().lodge_opening_holdings([client_id]), robust=True)


@receiver(book_imported)
def lodge_book(client_ids: Collection[str], **_: Any) -> None:
    _venue().lodge_opening_holdings(client_ids)
