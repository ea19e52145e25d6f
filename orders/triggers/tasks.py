from celery import shared_task
from django.core.cache import cache
from django.db.models import Max

from marketdata.models import Instrument
from orders.triggers import upkeep

_FOLLOWED = "listings that triggers follow"


@shared_task
def keep_up() -> None:
    upkeep.expire()
    changed_at = Instrument.objects.aggregate(latest=Max("changed_at"))["latest"]
    if cache.get(_FOLLOWED) != changed_at:
        upkeep.follow_listings()
        cache.set(_FOLLOWED, changed_at, 3600)
    upkeep.prune_tape()
    upkeep.prune_ended()
