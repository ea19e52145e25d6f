"""Reopens the broker after a restore: reads the exchange's records, adopts or cancels orphan orders, and compares."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from datetime import date, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from accounts.models import Client
from common.errors import InputError, UnavailableError
from marketdata import venue
from marketdata.dated import announce_load
from marketdata.models import Instrument
from marketdata.selectors import contracts_with_tokens, trading_days
from orders import client, models, selectors, services, unposted
from orders.model.commands import Outcome, Recover, Refused
from orders.model.numbering import PARTITIONS, id_before_first
from orders.model.records import Actor, Day, Order, Trade
from orders.queries import UNFINISHED
from reconciliation.models import TRADE_KINDS, Break, Night
from reconciliation.orphans import Comparison, Orphan, OurRecords, adoption_command, compare_orders, issued_by_rms
from reconciliation.spool import Spool
from risk.vocabulary import Product, products_on
from triggers import upkeep
from triggers.models import Kind, Trigger

AT_ONCE = 200


def pending_restore() -> models.Restore | None:
    return models.Restore.objects.filter(opened_at=None).first()


def sync_from_exchange() -> Comparison:
    """Books what the exchange knows of our orders, and of orphans that ended unfilled. Returns what still differs."""
    found = comparison()
    if not found.recoveries:
        return found
    refusals = [each.message for each in _ask(found.recoveries) if isinstance(each, Refused)]
    found = comparison()
    found.differences.extend(refusals)
    return found


def comparison() -> Comparison:
    """Compares the restored orders and trades with the exchange's, and changes nothing."""
    restore, day = _halted()
    found = Comparison([], [], [*_days_unreconciled(restore.trading_date, day.trading_date)])
    with closing(Spool()) as spool:
        spool.fill(venue.current().all_changes(""))
        ours = models.Order.objects.filter(_in_play(day)).values_list("client_id", flat=True).distinct()
        spool.add_clients((client_id, 0) for client_id in ours.iterator())
        for client_ids in spool.batches(None):
            more = _compare(day, client_ids, spool)
            found.orphans.extend(more.orphans)
            found.recoveries.extend(more.recoveries)
            found.differences.extend(more.differences)
    return found


def select_orphans(order_ids: Collection[str]) -> list[Orphan]:
    """Returns the orphans with these ids, or all of them if no id is given."""
    orphans = {each.record.cl_ord_id: each for each in comparison().orphans}
    if unknown := [each for each in order_ids if each not in orphans]:
        raise InputError("UNKNOWN_ORPHAN", f"Not among the orphans: {', '.join(unknown)}.", status=404)
    return [orphans[each] for each in dict.fromkeys(order_ids)] or list(orphans.values())


def adoptions(orphans: Iterable[Orphan], *, product: str, is_to_cancel: bool, by: str) -> list[Recover]:
    """Builds the adoption commands, without sending them. Only an unfilled order to cancel may have no product."""
    today, origin, orphans = _halted()[1].trading_date, services.origin(Actor.DEALER, by), list(orphans)
    clients = set(Client.objects.filter(pk__in={each.record.client for each in orphans}).values_list("pk", flat=True))
    commands = []
    for orphan in orphans:
        if orphan.record.client not in clients:
            raise InputError("UNKNOWN_CLIENT", f"Order {orphan}. Open that client's account again first.")
        if orphan.contract is None:
            raise InputError("UNKNOWN_INSTRUMENT", f"Order {orphan}. Load that instrument first.")
        products = products_on(orphan.contract.exchange)
        if product not in products and (product or orphan.record.filled or not is_to_cancel):
            raise InputError("INVALID_FIELD", f"Order {orphan}. Its `product` must be {' or '.join(products)}.")
        its = Product(product) if product else None
        commands.append(adoption_command(orphan, orphan.contract, today, origin, its, cancels=is_to_cancel))
    return commands


def adopt(commands: list[Recover]) -> None:
    if refusals := [each.message for each in _ask(commands) if isinstance(each, Refused)]:
        raise InputError("NOT_ADOPTED", " ".join(refusals), status=409)


def open_broker(*, by: str) -> None:
    if not (by := " ".join(by.split())) or not by.isprintable():
        raise InputError("INVALID_FIELD", "`by` must be a name.")
    refuse_if_differing(sync_from_exchange())
    with transaction.atomic():
        models.Restore.objects.filter(opened_at=None).update(opened_at=Now(), opened_by=by)
        announce_load()


def refuse_if_differing(found: Comparison) -> None:
    if obstacles := found.obstacles:
        more = f" There are {len(obstacles) - 1:,} more." if obstacles[1:] else ""
        message = f"The broker does not yet agree with the exchange. {obstacles[0]}{more}"
        raise InputError("BOOKS_DIFFER", message, status=409)


def _halted() -> tuple[models.Restore, Day]:
    """Returns the pending restore and the day. Raises until each RMS has every venue's date and replayed messages."""
    if (restore := pending_restore()) is None:
        raise InputError("NOT_RESTORED", "The broker is not waiting to open after a restore.", status=409)
    venues = {each for line in venue.current().fix_sessions() if not line.is_drop_copy for each in line.venues}
    situations = client.blocking(client.rms_statuses())
    missing = sorted({name for each in situations for name in venues - each.reachable})
    day = selectors.day_of(range(PARTITIONS))
    if missing or day is None or not all(each.phases for each in situations):
        message = f"The broker has yet to hear from {', '.join(missing) or 'the exchange'}. Try again in a moment."
        raise UnavailableError("LINES_DOWN", message)
    return restore, day


def _days_unreconciled(since: date | None, today: date) -> Iterator[str]:
    """Yields what is unreconciled from earlier days, which only trade files cover: the exchange gives today's."""
    if since is None:
        return
    reconciled = set(Night.objects.filter(day__gte=since).values_list("day", flat=True))
    days = {day for each in settings.CLEARED_VENUES for day in trading_days(each, since, today - timedelta(days=1))}
    for day in sorted(days - reconciled):
        yield f"The trades of {day} have not been compared with its files. Run its end of day."
    for found in Break.objects.filter(kind__in=TRADE_KINDS, day__gte=since, day__lt=today, closed_at=None):
        yield f"Break {found.pk} is open. {found}."


def _in_play(day: Day) -> Q:
    return Q(order_id__gt=id_before_first(day.trading_date)) | (
        Q(order_id__gt=id_before_first(day.open_since)) & UNFINISHED
    )


def _compare(day: Day, client_ids: Collection[str], spool: Spool) -> Comparison:
    today, theirs = day.trading_date, [spool.records_of(each) for each in client_ids]
    records = issued_by_rms(record for each in theirs for record in each.orders)
    rows = models.Order.objects.filter(_in_play(day), client_id__any=client_ids)
    orders = {each.order_id: each for each in selectors.records(Order, rows)}
    orders |= {each.order_id: each for each in selectors.orders_with_ids(records.keys() - orders.keys())}
    trades = selectors.records(Trade, models.Trade.objects.filter(client_id__any=client_ids, trade_date=today))
    amended = [each for each in unposted.amendments_of(client_ids) if each.trade_date == today]
    ours = OurRecords(
        set(Client.objects.filter(pk__in=client_ids).values_list("pk", flat=True)),
        orders.values(),
        [*unposted.without_amended(trades, amended), *(each for each in amended if each.quantity)],
        contracts_with_tokens({each.token for each in records.values()}),
    )
    return compare_orders(today, ours, records, (fill for each in theirs for fill in each.trades))


def _ask(commands: list[Recover]) -> list[Outcome]:
    _call_off_triggers([each for each in commands if each.adoption])
    outcomes: list[Outcome] = []
    for start in range(0, len(commands), AT_ONCE):
        outcomes += client.blocking_all(map(client.ask, commands[start : start + AT_ONCE]))
    return outcomes


def _call_off_triggers(adoptions: Collection[Recover]) -> None:
    """Cancels the triggers that may have placed these orphans, since the backup shows them as not yet fired."""
    held = {(each.client_id, each.adoption.exchange, each.adoption.symbol) for each in adoptions if each.adoption}
    placing = Trigger.objects.exclude(kind=Kind.SIMPLE)
    owners = set(placing.filter(client__in={client_id for client_id, *_ in held}).values_list("client", flat=True))
    for client_id, exchange, symbol in sorted(each for each in held if each[0] in owners):
        ids = Instrument.objects.filter(exchange=exchange, symbol=symbol).values_list("pk", flat=True)
        reason = (
            "The broker was restored from a backup, and it may have fired since. Set it again if you still want it."
        )
        upkeep.cancel_triggers(placing.filter(upkeep.involving(list(ids)), client=client_id), reason)
