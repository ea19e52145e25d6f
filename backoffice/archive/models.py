"""Postgres's records of the archive's volumes, and of which have been dropped from its own tables."""

from django.db import models
from django.db.models.functions import Now

from common.db.triggers import append_only


class Volume(models.Model):
    """Postgres's record of a sealed volume. It reveals any volumes removed from the end of the chain."""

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
    """Records that a volume's rows have been dropped from Postgres."""

    volume = models.OneToOneField(Volume, models.PROTECT, primary_key=True)
    dropped_at = models.DateTimeField(db_default=Now())

    class Meta:
        triggers = [append_only("The record of a drop is never edited.")]

    def __str__(self) -> str:
        return f"Drop of volume {self.pk}"
