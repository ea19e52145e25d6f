"""The record of each contract note's PDF."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from settlement.models import ContractNote


class NoteDocument(models.Model):
    """A note's PDF. The row is committed with the note's e-mail, so there is one of each or neither."""

    note = models.OneToOneField(ContractNote, models.PROTECT, primary_key=True, related_name="document")
    name = models.TextField(help_text="In the default storage.")
    sha256 = models.CharField(max_length=64)
    mailed_to = models.TextField(blank=True)
    issued_at = models.DateTimeField(db_default=Now())
    is_checkpoint = models.BooleanField(default=False, help_text="Every earlier note has its document too.")

    class Meta:
        indexes = [models.Index(name="document_checkpoint", fields=["note"], condition=Q(is_checkpoint=True))]

    def __str__(self) -> str:
        return self.name
