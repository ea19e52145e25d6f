"""The Celery task that expires old staff actions and sessions."""

from celery import shared_task
from django.contrib.sessions.backends.db import SessionStore

from console.control import actions


@shared_task
def expire() -> None:
    actions.expire()
    SessionStore.clear_expired()
