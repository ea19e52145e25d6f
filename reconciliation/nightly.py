"""The night's reconciliation. It only raises breaks: nothing here changes a trade or moves money."""

import time
from datetime import date
from functools import partial

from django.conf import settings
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from common import database
from common.progress import Progress, quietly
from common.venues import CASH_VENUES, VENUES
from ledger.models import Leg
from orders import models, unposted
from orders.commands import Enquiry
from orders.numbering import id_before_first
from orders.rms import client
from orders.views import reader
from reconciliation import bank, breaks, obligations, positions, street, trades, verification
from reconciliation.echoes import Disputes
from reconciliation.inbox import Inbox
from reconciliation.models import INTRADAY_KINDS, TRADE_KINDS, Break, Kind, Night, Obligation, SettlementPrice, Shortage
from reconciliation.street import Street


def reconcile(day: date, progress: Progress = quietly) -> str:
    """One transaction, so a file that is refused leaves nothing behind. It can be run again, on corrected files too."""
    if settings.INBOX_COURIER:
        import_string(settings.INBOX_COURIER)(day)
    inbox = Inbox(day)
    if unposted.is_settled(day) and Night.objects.filter(day=day).exists() and inbox.is_cleared():
        return f"It is reconciled and settled, and its files have left the inbox. {_open_breaks()}"
    said = street.read(inbox, _venues(inbox))
    expected, compared = models.Trade.objects.filter(trade_date=day).count(), 0

    def count(rows: int) -> None:
        nonlocal compared
        compared += rows
        progress(compared, max(compared, expected))

    with breaks.one_at_a_time():
        found = [each for venue, owed in said.owed.items() for each in trades.compare(inbox, venue, owed, count)]
        _record_trade_breaks(day, found)
        _keep(day, said)
        disputes, held = Disputes(day), None
        # Once a day is settled, the books have moved on from its close.
        if not unposted.is_settled(day):
            held = unposted.positions_at(day)
            positions.compare_positions(day, held, said, disputes)
            if said.owed.keys() & CASH_VENUES:
                positions.compare_holdings(inbox, said, disputes)
        elif said.owed.keys() & CASH_VENUES:
            inbox.note(inbox.require(street.named("Holdings", day)))
        obligations.compare(day, said, disputes, held, unposted.marks())
        bank.compare(day, said.bank)
        balance = {"bank_paise": said.bank.closing_paise, "bank_from": said.bank.since, "bank_until": said.bank.until}
        Night.objects.update_or_create({"files": inbox.digests, "trades": compared, **balance}, day=day)
    return f"Compared {compared:,} trades, in {len(inbox.digests)} files. {_open_breaks()}"


def _venues(inbox: Inbox) -> list[str]:
    traded = models.Trade.objects.filter(trade_date=inbox.day)
    return [venue for venue in VENUES if street.is_expected(inbox, venue) or traded.filter(exchange=venue).exists()]


def _record_trade_breaks(day: date, found: list[Break]) -> None:
    breaks.record(found, Break.objects.filter(kind__in=TRADE_KINDS, day=day))
    breaks.close_arrived()
    open_breaks = Break.objects.filter(closed_at=None)
    intraday = open_breaks.filter(kind__in=INTRADAY_KINDS).values_list("kind", "subject", "pk")
    numbers = {(kind, subject): number for kind, subject, number in intraday}
    superseded = [numbers[name] for name in breaks.superseded(numbers) & numbers.keys()]
    open_breaks.filter(pk__in=superseded).update(closed_at=Now())


def _keep(day: date, said: Street) -> None:
    """What settlement needs of the files."""
    Obligation.objects.filter(trade_date=day).delete()
    Obligation.objects.bulk_create(
        Obligation(trade_date=day, venue=venue, settles_on=owed.settles_on, amount_paise=owed.total_paise)
        for venue, owed in said.owed.items()
    )
    Shortage.objects.filter(day=day).delete()
    Shortage.objects.bulk_create(said.shortages)
    SettlementPrice.objects.filter(day=day).delete()
    for venue, closes in said.closes.items():
        prices = (SettlementPrice(day=day, exchange=venue, symbol=name, price=at.price) for name, at in closes.items())
        SettlementPrice.objects.bulk_create(prices, batch_size=5000)


def check_rms(day: date, progress: Progress = quietly) -> str:
    """After settlement: the RMS against the ledger for each account that has moved, and the ledger's clearing book."""
    known = Break.objects.filter(kind=Kind.RMS)
    posted = Leg.objects.filter(entry__dated__gte=day).exclude(client=None).values_list("client", flat=True)
    ordered = models.Order.objects.filter(order_id__gt=id_before_first(day)).values_list("client_id", flat=True)
    doubted = known.filter(closed_at=None).values_list("client_id", flat=True)
    clients = sorted({*posted.distinct(), *ordered.distinct(), *doubted})
    look = partial(_funds_difference, day)
    found = client.blocking(verification.for_each(clients, look))
    # The RMS hears of a posting a moment after its commit.
    for _ in range(verification.PASSES):
        if found:
            time.sleep(verification.PAUSE_S)
            found = client.blocking(verification.for_each([each.client_id for each in found], look))
    with breaks.one_at_a_time():
        breaks.record(found, known)
        obligations.compare_ledger(day)
    progress(len(clients), len(clients))
    return f"Compared {len(clients):,} accounts, and {len(found):,} differ. {_open_breaks()}"


async def _funds_difference(day: date, client_id: str) -> list[Break]:
    """An account that is not in the RMS's memory will be read from the ledger, and one that is trading has moved on."""
    remembered = (await client.ask(Enquiry(client_id))).account
    if remembered is None:
        return []
    rebuilt = await database.in_thread(reader.build, client_id)
    if remembered.seq != rebuilt.seq or remembered.available_paise == rebuilt.available_paise:
        return []
    sides = {"ours": {"ledger_paise": rebuilt.available_paise}, "theirs": {"rms_paise": remembered.available_paise}}
    return [Break(kind=Kind.RMS, subject=client_id, client_id=client_id, day=day, **sides)]


def _open_breaks() -> str:
    return f"Open breaks: {Break.objects.filter(closed_at=None).count():,}."
