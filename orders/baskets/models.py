"""Saved baskets, and the record of each placement."""

from django.db import models
from django.db.models.functions import Now

from accounts.models import Client


class Basket(models.Model):
    client = models.ForeignKey(Client, models.CASCADE, related_name="baskets")
    name = models.CharField(max_length=40)
    items = models.JSONField(default=list, help_text="Order forms, by Kite's field names.")

    def __str__(self) -> str:
        return self.name


class Placement(models.Model):
    """The orders placed under a key, so that a retry sends the same even if the basket was edited or deleted."""

    client = models.ForeignKey(Client, models.CASCADE, db_index=False)
    key = models.TextField()
    basket_id = models.BigIntegerField()
    items = models.JSONField()
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["client", "key"], name="basket_placed_once")]

    def __str__(self) -> str:
        return self.key
