"""Checks every invariant, from Postgres, the exchange's own records, the RMS's memory and the views."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import TypeVar

from django.conf import settings
from django.db.models import Sum
from django.utils import timezone
from django.utils.module_loading import import_string

from common import database
from common.money import rupees_text
from common.wire.records import Records
from ledger.models import Balance, Leg
from orders import models, selectors, unposted
from orders.commands import Enquiry
from orders.numbering import PARTITIONS, id_before_first
from orders.records import Order, Trade
from orders.rms import client
from orders.views import layout, reader
from reconciliation import compare
from risk.models import Amendment, PayIn, Withdrawal

Found = TypeVar("Found")

PASSES = 4
PAUSE_S = 1.0


def verify() -> list[str]:
    """The sources cannot be read at one instant, so a difference counts only if it is still there a little later."""
    lasting = set(differences_now())
    for _ in range(PASSES - 1):
        if lasting:
            time.sleep(PAUSE_S)
            lasting.intersection_update(differences_now())
    return sorted(lasting)


def differences_now() -> list[str]:
    with selectors.snapshot():
        found = [*_ledger_differences(), *_funds_differences()]
        day = selectors.day_of(range(PARTITIONS))
        if day is None:
            return found
        orders = selectors.records(Order, models.Order.objects.filter(order_id__gt=id_before_first(day.open_since)))
        trades = selectors.records(Trade, models.Trade.objects.filter(trade_date__gte=day.open_since))
        amended = unposted.amendments_of(
            {each.client_id for each in Amendment.objects.filter(trade_date=day.trading_date)}
        )
        in_force = [*unposted.without_amended(trades, amended), *(each for each in amended if each.quantity)]
        clients = {order.client_id for order in orders}
        clients.update(models.Adjustment.objects.values_list("client_id", flat=True))
        clients.update(
            Withdrawal.objects.filter(requested_at__date=timezone.localdate()).values_list("client", flat=True)
        )
    theirs: Records = import_string(settings.VENUE_RECORDS)()
    today = layout.Day(day.trading_date)
    return [
        *found,
        *compare.hold_differences(orders, trades),
        *compare.order_differences([o for o in orders if today.is_of_the_day(o) or not o.is_finished], theirs.orders),
        *compare.trade_differences([each for each in in_force if each.trade_date == day.trading_date], theirs.trades),
        *asyncio.run(for_each(clients, _differences_of)),
    ]


def _ledger_differences() -> Iterator[str]:
    for instrument, total in Leg.objects.values_list("instrument__symbol").annotate(total=Sum("amount")):
        if total:
            yield f"The ledger is out of balance by {total} in {instrument or 'paise'}."
    posted = Leg.objects.exclude(client=None).values_list("client", "instrument").annotate(total=Sum("amount"))
    kept = Balance.objects.exclude(client=None).values_list("client", "instrument", "amount")
    for client_id in {row[0] for row in set(posted) ^ set(kept) if row[2]}:
        yield f"The balance kept for {client_id} is not the sum of its postings."


def _funds_differences() -> Iterator[str]:
    """Every pay-in, withdrawal and bounce is in the ledger once, for its amount, and nothing else claims to be one."""
    credited = PayIn.objects.exclude(bank_account=None).values_list("payment_id", "client_id", "amount_paise")
    expected = {(f"pay-in:{name}", client_id, paise) for name, client_id, paise in credited}
    for each in Withdrawal.objects.exclude(bank_file=None):
        expected.add((f"withdrawal:{each.reference}", each.client_id, -each.amount_paise))
        if each.state == Withdrawal.State.BOUNCED:
            expected.add((f"bounce:{each.reference}", each.client_id, each.amount_paise))
    legs = Leg.objects.exclude(client=None).filter(entry__key__regex="^(pay-in|withdrawal|bounce):")
    for key in {row[0] for row in expected ^ set(legs.values_list("entry__key", "client", "amount"))}:
        yield f"The ledger and the record of funds differ over {key}."


async def for_each(client_ids: Collection[str], look: Callable[[str], Awaitable[list[Found]]]) -> list[Found]:
    found: list[Found] = []
    remaining = iter(client_ids)
    while some := list(itertools.islice(remaining, 16)):
        found += itertools.chain(*await asyncio.gather(*map(look, some)))
    return found


async def _differences_of(client_id: str) -> list[str]:
    """The RMS and the view follow an account change by change. Both must equal a rebuild from its rows."""
    found: list[str] = []
    rebuilt = await database.in_thread(reader.build, client_id)
    remembered = (await client.ask(Enquiry(client_id))).account
    if remembered is not None and remembered.seq > rebuilt.seq:
        return found  # it is trading
    if remembered is not None and (remembered.seq, remembered.available_paise) != (
        rebuilt.seq,
        rebuilt.available_paise,
    ):
        found.append(
            f"The RMS has {rupees_text(remembered.available_paise)} available for {client_id} at {remembered.seq}, "
            f"and its rows give {rupees_text(rebuilt.available_paise)} at {rebuilt.seq}."
        )
    for part in await reader.parts_that_differ(client_id, rebuilt):
        found.append(f"The {part} view of {client_id} at {rebuilt.seq} differs from the database.")
    return found
