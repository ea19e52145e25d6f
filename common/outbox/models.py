"""The outbox table."""

from django.db import models
from django.db.models.functions import Now


class State(models.TextChoices):
    PENDING = "PENDING"
    DELIVERED = "DELIVERED"
    ABANDONED = "ABANDONED"


class Message(models.Model):
    """A queued message. Writers set only `topic`, `stream` and `payload`. A stream is delivered in id order."""

    topic = models.TextField()
    stream = models.TextField()
    payload = models.JSONField()
    created_at = models.DateTimeField(db_default=Now())
    state = models.TextField(choices=State, db_default=State.PENDING)
    failures = models.IntegerField(db_default=0)
    last_error = models.TextField(db_default="")
    due_at = models.DateTimeField(db_default=Now())
    in_slow_lane = models.BooleanField(db_default=False)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(name="outbox_pending", fields=["topic", "stream", "id"], condition=models.Q(state="PENDING")),
            models.Index(name="outbox_delivered", fields=["finished_at"], condition=models.Q(state="DELIVERED")),
            models.Index(name="outbox_abandoned", fields=["id"], condition=models.Q(state="ABANDONED")),
        ]

    def __str__(self) -> str:
        return f"{self.topic} {self.pk}"
