"""The periodic task that expires, holds and prunes triggers."""

from celery import shared_task
from django.core.cache import cache

from marketdata.selectors import listings_changed_at
from orders import selectors
from triggers import ex_dates, upkeep
from triggers.models import Trigger

_FOLLOWED = "listings that triggers follow"


# A task's name is stored in queues, so it does not follow its module.
@shared_task(name="orders.triggers.tasks.keep_up")
def keep_up() -> None:
    upkeep.expire()
    ex_dates.hold(Trigger.objects.all(), selectors.trading_date())
    changed_at = listings_changed_at()
    if cache.get(_FOLLOWED) != changed_at:
        upkeep.follow_listings()
        cache.set(_FOLLOWED, changed_at, 3600)
    upkeep.prune_tick_log()
    upkeep.prune_ended()
