from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from common.triggers import REMOVAL, refuse


class Kind(models.TextChoices):
    UNANSWERED = "UNANSWERED", "The exchange has not answered for five minutes"
    ORDER_DIFFERS = "ORDER_DIFFERS", "An order is otherwise at the exchange"
    FILL_AWAITED = "FILL_AWAITED", "The exchange counts a fill for which it has sent no trade"
    TRADE_DIFFERS = "TRADE_DIFFERS", "A trade and the drop copy disagree, or one of them is missing"


class Break(models.Model):
    """A difference that nothing explains, with both sides' evidence. A person must look at it."""

    kind = models.TextField(choices=Kind)
    subject = models.TextField()  # an order id, or a trade's identity
    client_id = models.TextField()
    ours = models.JSONField(null=True)
    theirs = models.JSONField(null=True)
    examined_since = models.DateField()  # it can be seen to have gone only while that day is still examined
    opened_at = models.DateTimeField(db_default=Now())
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint("kind", "subject", condition=Q(closed_at=None), name="one_open_break_per_subject")
        ]
        triggers = [refuse("never_deleted", REMOVAL, "A break is never deleted.")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()}: {self.subject} of {self.client_id}"
