from django.db import models
from django.db.models.functions import Now

from common.db.triggers import append_only


class Volume(models.Model):
    """Postgres's own note of a sealed volume. It is what shows that the chain has lost its end."""

    number = models.IntegerField(primary_key=True)
    day = models.DateField(db_index=True)
    sha256 = models.TextField()  # of its manifest
    counts = models.JSONField()  # of records, by table
    sealed_at = models.DateTimeField(db_default=Now())

    class Meta:
        triggers = [append_only("A sealed volume is never edited.")]

    def __str__(self) -> str:
        return f"Volume {self.number} ({self.day})"


class Drop(models.Model):
    """Postgres no longer has this volume's records."""

    volume = models.OneToOneField(Volume, models.PROTECT, primary_key=True)
    dropped_at = models.DateTimeField(db_default=Now())

    class Meta:
        triggers = [append_only("The record of a drop is never edited.")]

    def __str__(self) -> str:
        return f"Drop of volume {self.pk}"
