"""Clients' debits after each day, and the record of imports."""

from django.db import models
from django.db.models.functions import Now

from common.db.triggers import append_only


class Debit(models.Model):
    """What a client owed the broker once a day was settled."""

    pk = models.CompositePrimaryKey("day", "client_id")
    day = models.DateField()
    client_id = models.TextField(db_collation="C")
    paise = models.PositiveBigIntegerField()
    fresh_paise = models.PositiveBigIntegerField(help_text="The part beyond the night before's debit and its interest.")

    def __str__(self) -> str:
        return f"{self.client_id} on {self.day}"


class ImportedBook(models.Model):
    """A book of clients that came from another system."""

    digest = models.TextField(unique=True, help_text="Of its files.")
    totals = models.JSONField()
    by = models.TextField()
    at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "office_importedbook"
        triggers = [append_only("The record of an import is never edited.")]

    def __str__(self) -> str:
        return f"Book {self.pk}"
