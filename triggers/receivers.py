"""Cancels an app's triggers when it is deleted or made read-only. Its row is locked then, so arming one waits."""

from typing import Any

from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from accounts.models import App
from triggers import upkeep


@receiver(post_save, sender=App)
def app_changed(instance: App, **_: Any) -> None:
    if instance.read_only:
        upkeep.withdraw_app(instance, "The app that set it was made read-only.")


@receiver(post_delete, sender=App)
def app_deleted(instance: App, **_: Any) -> None:
    upkeep.withdraw_app(instance, "The app that set it was deleted.")
