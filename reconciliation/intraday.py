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
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from common.clock import real_time_us
from orders import selectors
from orders.commands import Recheck, Report
from orders.numbering import PARTITIONS
from orders.rms import client
from reconciliation import findings
from reconciliation.findings import Finding
from reconciliation.models import Break, Kind

logger = logging.getLogger(__name__)

# Long enough for a report that is merely on its way to arrive.
PAUSE_S = 1.5
PASSES = 4

Findings = dict[tuple[Kind, str], Finding]


class Summary(NamedTuple):
    corrections: int
    breaks: list[Break]  # all that are open


def reconcile() -> Summary:
    """The first two passes tell a lasting difference from a report in flight. The others follow up corrections."""
    if day := selectors.day_of(range(PARTITIONS)):
        asyncio.run(_apply(findings.denied_lately(day)))
    found, remedied = _find(), set[tuple[Kind, str]]()
    lasting = found
    for _ in range(PASSES - 1):
        if not lasting:
            break
        time.sleep(PAUSE_S)
        before, found = lasting, _find()
        # A correction can uncover the next difference: an order found to be filled has a fill awaited.
        corrected = {subject for _, subject in remedied}
        lasting = {name: finding for name, finding in found.items() if name in before or name[1] in corrected}
        remedies = {name: f.remedy for name, f in lasting.items() if f.remedy is not None and name not in remedied}
        if not remedies:
            break
        logger.warning("Correcting %d differences from the exchange's records", len(remedies))
        remedied.update(remedies)
        asyncio.run(_apply(remedies.values()))
    return Summary(len(remedied), _record(lasting.values(), still_found=found))


def _find() -> Findings:
    day = selectors.day_of(range(PARTITIONS))
    if day is None:
        return {}
    since_us = real_time_us() + day.clock_offset_us
    open_orders = import_string(settings.VENUE_RECORDS)(open_only=True).orders
    drop_copies = [line["name"] for line in settings.FIX_LINES if line.get("is_drop_copy")]
    found = [*findings.among_trades(day, drop_copies), *findings.among_orders(day, open_orders, since_us=since_us)]
    return {(finding.kind, finding.subject): finding for finding in found}


async def _apply(remedies: Collection[Report | Recheck]) -> None:
    await asyncio.gather(*map(client.ask, remedies))


def _record(lasting: Collection[Finding], *, still_found: Findings) -> list[Break]:
    open_breaks = Break.objects.filter(closed_at=None)
    gone = [each.pk for each in open_breaks if (each.kind, each.subject) not in still_found]
    open_breaks.filter(pk__in=gone).update(closed_at=Now())
    for finding in lasting:
        details = {"ours": findings.evidence(finding.ours), "theirs": findings.evidence(finding.theirs)}
        raised, is_new = open_breaks.get_or_create(
            kind=finding.kind, subject=finding.subject, defaults=details | {"client_id": finding.client_id}
        )
        if is_new:
            logger.error("Break %d: %s", raised.pk, raised)
    return list(open_breaks.order_by("pk"))
