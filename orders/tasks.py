from celery import shared_task
from django.core.cache import cache

from common.clock import real_time_us
from orders import interest, selectors
from orders.models import RequestKey


@shared_task
def forget_expired_keys() -> None:
    RequestKey.objects.filter(expires_us__lt=real_time_us()).delete()


@shared_task
def charge_mtf_interest() -> None:
    """Early in each trading date, and again each hour in case a late fill has come."""
    today = selectors.trading_date()
    if cache.get(interest.CHARGED_UNTIL) != today:
        interest.charge_mtf_interest()
        cache.set(interest.CHARGED_UNTIL, today, 3600)
