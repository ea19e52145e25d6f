"""Opens and closes incidents. Five minutes of stopped or slow trading is a technical glitch that must be reported."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet

from common.clock import IST
from ops import affected
from ops.models import Incident
from ops.readings import Reading, slowdowns, stoppages

logger = logging.getLogger(__name__)

OPENS_AFTER = timedelta(minutes=5)
# An incident ends after this long without trouble, so that intermittent failure counts as one incident.
ENDS_AFTER = timedelta(seconds=30)
MAX_TIMELINE = 1000


def unreported() -> QuerySet[Incident]:
    return Incident.objects.filter(opened_at__isnull=False, reported_at=None)


def track_reading(reading: Reading, happenings: Sequence[str]) -> None:
    """Starts, extends or ends the current incident. Call it with each reading, in order."""
    now = datetime.fromtimestamp(reading.at, IST)
    span = timedelta(seconds=reading.span_s)
    causes = [*stoppages(reading), *slowdowns(reading)] if reading.is_open else []
    spell = Incident.objects.defer("clients", "reported_at", "root_cause").filter(ended_at=None).first()
    if spell is not None and (now - span if causes else now) > spell.last_trouble_at + ENDS_AFTER:
        _end(spell)
        spell = None
    if spell is None and causes:
        spell, happenings = Incident(started_at=now - span), list(dict.fromkeys([*happenings, *causes]))
    if spell is None:
        return

    spell.timeline += [[reading.at, words] for words in happenings][: MAX_TIMELINE - len(spell.timeline)]
    for cause in causes:
        spell.causes[cause] = spell.causes.get(cause, 0) + reading.span_s
        spell.last_trouble_at = now
    if spell.opened_at is None and spell.last_trouble_at >= spell.started_at + OPENS_AFTER:
        spell.opened_at, spell.clients = now, affected.clients(spell.started_at, now)
        logger.error(
            "Trading has been stopped or slow for five minutes. Report it by %s", spell.report_by.astimezone(IST)
        )
    spell.save()


def _end(spell: Incident) -> None:
    if spell.opened_at is None:
        spell.delete()
    else:
        spell.ended_at, spell.clients = spell.last_trouble_at, affected.clients(spell.started_at, spell.last_trouble_at)
        spell.timeline.append([int(spell.ended_at.timestamp()), "Trading was normal again"])
        spell.save()
