"""Notifications, and clients' preferences about them."""

import pgtrigger
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

TOPIC = "notification"
PER_MESSAGE = 200


class Category(models.TextChoices):
    TRIGGERS = "triggers"
    FILLS = "fills"
    RISK = "risk"
    FUNDS = "funds"
    CORPORATE_ACTIONS = "corporate_actions"
    DOCUMENTS = "documents"
    ACCOUNT = "account"


class Notification(models.Model):
    """A message to a client. Postgres queues each new row for delivery, whichever code wrote it."""

    client_id = models.TextField(db_collation="C")
    category = models.TextField(choices=Category)
    code = models.TextField()
    title = models.TextField()
    body = models.TextField()
    data = models.JSONField(db_default={})
    key = models.TextField(db_default="", help_text="If given, the client is told only once under it.")
    awaits_mail = models.BooleanField(db_default=True)
    is_read = models.BooleanField(db_default=False)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(name="notification_client", fields=["client_id", "id"])]
        constraints = [
            models.UniqueConstraint(name="notification_once", fields=["client_id", "key"], condition=~Q(key=""))
        ]
        triggers = [
            # A stream for each category, so that a night's contract notes cannot hold up a margin call.
            pgtrigger.Trigger(
                name="queue_delivery",
                level=pgtrigger.Statement,
                when=pgtrigger.After,
                operation=pgtrigger.Insert,
                referencing=pgtrigger.Referencing(new="added"),  # type: ignore[no-untyped-call]
                func=f"""
                    INSERT INTO outbox_message (topic, stream, payload)
                    SELECT '{TOPIC}', category, jsonb_agg(id) FROM added
                    GROUP BY category, id / {PER_MESSAGE} ORDER BY id / {PER_MESSAGE};
                    RETURN NULL;
                """,  # noqa: S608
            )
        ]

    def __str__(self) -> str:
        return f"{self.client_id} {self.code}"


class Preference(models.Model):
    """A client's choice of channels for one category. With no row, the category's default applies."""

    client_id = models.TextField(db_collation="C")
    category = models.TextField(choices=Category)
    socket = models.BooleanField()
    email = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(name="preference_once", fields=["client_id", "category"])]

    def __str__(self) -> str:
        return f"{self.client_id} {self.category}"


class FillWatch(models.Model):
    """A client who wants fill notifications, and has had them up to this number in the account's sequence."""

    client_id = models.TextField(primary_key=True, db_collation="C")
    seq = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.client_id} at {self.seq}"
