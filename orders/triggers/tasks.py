from celery import shared_task
from django.core.cache import cache

from marketdata.selectors import listings_changed_at
from orders import selectors
from orders.triggers import ex_dates, upkeep
from orders.triggers.models import Trigger

_FOLLOWED = "listings that triggers follow"


@shared_task
def keep_up() -> None:
    upkeep.expire()
    ex_dates.hold(Trigger.objects.all(), selectors.trading_date())
    changed_at = listings_changed_at()
    if cache.get(_FOLLOWED) != changed_at:
        upkeep.follow_listings()
        cache.set(_FOLLOWED, changed_at, 3600)
    upkeep.prune_tape()
    upkeep.prune_ended()
