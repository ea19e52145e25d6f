from celery import shared_task
from django.core.cache import cache

from marketdata.selectors import listings_changed_at
from orders.triggers import upkeep

_FOLLOWED = "listings that triggers follow"


@shared_task
def keep_up() -> None:
    upkeep.expire()
    changed_at = listings_changed_at()
    if cache.get(_FOLLOWED) != changed_at:
        upkeep.follow_listings()
        cache.set(_FOLLOWED, changed_at, 3600)
    upkeep.prune_tape()
    upkeep.prune_ended()
