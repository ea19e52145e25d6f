"""Holds and ends triggers that were set on prices which a corporate action has since adjusted.

The end of day before the ex-date ends them. If it is late they are held meanwhile: active, so that they can be edited,
but with a `reason`, which keeps them from firing.
"""

from datetime import date, timedelta
from itertools import chain

from django.db import transaction
from django.db.models import F, Q, QuerySet

from marketdata.families import derivatives_of, listings_of
from marketdata.models import Instrument
from notifications.services import notify
from risk.actions import pending_actions
from risk.models import CorporateAction
from triggers import notification_text, upkeep
from triggers.clock import market_now_us
from triggers.models import Status, Trigger

# No end of day is later than this.
_LONGEST_HOLD = timedelta(days=60)


def rebased_by(action: CorporateAction) -> list[Instrument]:
    return [*listings_of(action.symbol, action.isin), *derivatives_of(action.symbol, action.since)]


def hold(triggers: QuerySet[Trigger], day: date) -> None:
    """Holds those of `triggers` that are stale on `day`, recalls their unsent orders, and tells their clients."""
    for action in chain(*pending_actions(day).values()):
        with transaction.atomic():
            subjects = upkeep.lock(upkeep.recall(_stale(triggers, action).filter(reason="")))
            held = Trigger.objects.filter(id__in=[subject.trigger_id for subject in subjects])
            held.update(status=Status.ACTIVE, reason=_why_held(action), version=F("version") + 1)
            notify(notification_text.held(subject, _why_held(action)) for subject in subjects)


def end(action: CorporateAction) -> None:
    """Ends the triggers that an action made stale. Those set or edited since the ex-date began stay."""
    upkeep.cancel_triggers(_stale(Trigger.objects.all(), action), _why_ended(action))


@transaction.atomic
def release(action: CorporateAction) -> None:
    """Lifts the hold for a dividend that the close before its ex-date shows to have been a small one after all."""
    subjects = upkeep.lock(Trigger.objects.filter(status=Status.ACTIVE, reason=_why_held(action)))
    held = Trigger.objects.filter(id__in=[subject.trigger_id for subject in subjects])
    held.update(reason="", version=F("version") + 1, armed_us=market_now_us())
    notify(map(notification_text.released, subjects))


def reasons_around(day: date) -> list[str]:
    """Returns each `reason` of triggers that an action had stopped by `day`, or whose candles it has since adjusted."""
    actions = CorporateAction.objects.filter(since__gt=day - _LONGEST_HOLD)
    ended = [_why_ended(action) for action in actions]
    return [*ended, *(_why_held(action) for action in actions if action.since <= day)]


def _stale(triggers: QuerySet[Trigger], action: CorporateAction) -> QuerySet[Trigger]:
    ids = [each.pk for each in rebased_by(action)]
    return triggers.filter(upkeep.involving(ids), Q(set_on=None) | Q(set_on__lt=action.since))


def _why_held(action: CorporateAction) -> str:
    return f"{action.description}. It will not fire unless you set it again at the new prices."


def _why_ended(action: CorporateAction) -> str:
    return f"{action.description}."
