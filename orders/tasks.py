from celery import shared_task

from common.clock import real_time_us
from orders.models import RequestKey


@shared_task
def forget_expired_keys() -> None:
    RequestKey.objects.filter(expires_us__lt=real_time_us()).delete()
