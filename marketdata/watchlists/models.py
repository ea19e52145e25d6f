"""The watchlist table."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from accounts.models import Client


class Watchlist(models.Model):
    client = models.ForeignKey(Client, models.CASCADE, related_name="watchlists")
    name = models.CharField(max_length=40)
    position = models.IntegerField(default=0)
    # Not tokens, which pass to other contracts after an expiry. An instrument's row is never deleted.
    instrument_ids = ArrayField(models.BigIntegerField(), default=list)

    class Meta:
        ordering = ["position", "id"]

    def __str__(self) -> str:
        return self.name
