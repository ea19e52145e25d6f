"""The log of FIX messages."""

from django.db import models

from common.db.triggers import append_only


class FixMessage(models.Model):
    """A message about an order, as it was sent or received. Partitioned like the orders, by the date in the order's id.

    Postgres has no primary key here: an order's id alone is the cheapest index to keep up.
    """

    pk = models.CompositePrimaryKey("order_id", "at_us", "is_outgoing")
    order_id = models.BigIntegerField()
    at_us = models.BigIntegerField()  # real time
    is_outgoing = models.BooleanField()
    text = models.TextField()

    class Meta:
        triggers = [append_only("A FIX message is never edited.")]

    def __str__(self) -> str:
        return self.text
