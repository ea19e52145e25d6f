"""Reconciliation while trading. The exchange wins, but only on its own evidence: a fill is never invented.

A missed fill is booked from the drop copy's message. An order that differs is asked about over FIX. Both reach the
RMS as corrections, and whatever is still different afterwards becomes a break.
"""

import asyncio
import logging
import time
from collections.abc import Collection
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from common.clock import real_time_us
from orders import selectors
from orders.commands import Recheck, Report
from orders.numbering import PARTITIONS
from orders.rms import client
from orders.rms.core.books import Day
from reconciliation import breaks, findings
from reconciliation.findings import Finding
from reconciliation.models import INTRADAY_KINDS, Action, Break, Kind

logger = logging.getLogger(__name__)

# Long enough for a report that is merely on its way to arrive.
PAUSE_S = 1.5
PASSES = 3

Findings = dict[tuple[Kind, str], Finding]


class Summary(NamedTuple):
    corrections: int
    breaks: list[Break]  # all that are open


def reconcile() -> Summary:
    """The first pass looks at everything. The others look again at the orders that it doubted, and correct them."""
    day = selectors.day_of(range(PARTITIONS))
    if day is None:
        return Summary(0, [])
    with connection.cursor() as cursor:
        cursor.execute("SET max_parallel_workers_per_gather = 0")  # the other cores are for orders
    asyncio.run(_apply(findings.denied_lately(day)))
    found, remedied = _find(day, None), set[tuple[Kind, str]]()
    lasting: Findings = {}
    for _ in range(PASSES):
        if not found:
            return Summary(len(remedied), _record(day, {}, {}))
        time.sleep(PAUSE_S)
        before, found = found, _find(day, found.values())
        # A correction can uncover the next difference: an order found to be filled has a fill awaited.
        corrected = {subject for _, subject in remedied}
        lasting = {name: finding for name, finding in found.items() if name in before or name[1] in corrected}
        remedies = {name: f.remedy for name, f in lasting.items() if f.remedy is not None and name not in remedied}
        if not remedies:
            break
        logger.warning("Correcting %d differences from the exchange's records", len(remedies))
        remedied.update(remedies)
        asyncio.run(_apply(remedies.values()))
    return Summary(len(remedied), _record(day, lasting, found))


def _find(day: Day, doubts: Collection[Finding] | None) -> Findings:
    order_ids = None if doubts is None else {finding.order_id for finding in doubts}
    scope = Q() if order_ids is None else Q(order_id__in=findings.our_ids(order_ids))
    drop_copies = [line["name"] for line in settings.FIX_LINES if line.get("is_drop_copy")]
    found = [*findings.among_trades(day, scope, drop_copies), *findings.among_the_waiting(day, scope)]
    if doubts is None or any(finding.kind is Kind.ORDER_DIFFERS for finding in doubts):
        since_us = real_time_us() + day.clock_offset_us
        theirs = import_string(settings.VENUE_RECORDS)(open_only=True).orders
        theirs = [record for record in theirs if order_ids is None or record.cl_ord_id in order_ids]
        found += findings.among_orders(day, scope, theirs, since_us=since_us)
    named = {(finding.kind, finding.subject): finding for finding in found}
    accepted = Break.objects.filter(resolution__action=Action.ACCEPT, subject__in=[each.subject for each in found])
    known = {*breaks.superseded(named), *accepted.values_list("kind", "subject")}
    return {name: finding for name, finding in named.items() if name not in known}


async def _apply(remedies: Collection[Report | Recheck]) -> None:
    await asyncio.gather(*map(client.ask, remedies))


def _record(day: Day, lasting: Findings, still_found: Findings) -> list[Break]:
    breaks.close_arrived()
    open_breaks = Break.objects.filter(closed_at=None)
    examined = open_breaks.filter(kind__in=INTRADAY_KINDS, day__gte=day.open_since)
    gone = [each.pk for each in examined if (each.kind, each.subject) not in still_found]
    open_breaks.filter(pk__in=gone).update(closed_at=Now())
    for finding in lasting.values():
        details = {"ours": findings.evidence(finding.ours), "theirs": findings.evidence(finding.theirs)}
        raised, is_new = open_breaks.get_or_create(
            kind=finding.kind,
            subject=finding.subject,
            defaults=details | {"client_id": finding.client_id, "day": day.open_since},
        )
        if is_new:
            logger.error("Break %d: %s", raised.pk, raised)
    return list(open_breaks.order_by("pk"))
