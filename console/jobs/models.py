"""The table of background jobs."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from settlement.models import State


class Job(models.Model):
    """A background job. Every kind can be restarted if its worker dies."""

    class Kind(models.TextChoices):
        CHECK_BOOK = "check_book", "Dry run of a book"
        IMPORT_BOOK = "import_book", "Import of a book"
        INVITE = "invite", "Invitations"
        LOAD = "load", "Load of a reference file"
        VERIFY_ARCHIVE = "verify_archive", "Check of the archive"

    kind = models.TextField(choices=Kind)
    by = models.TextField()
    terms = models.JSONField(default=dict)
    files = models.JSONField(default=dict, help_text="By its part: each one's name, place in storage and SHA-256.")
    has_files = models.BooleanField(default=False, help_text="False once they have been deleted.")
    state = models.TextField(choices=State, default=State.WAITING)
    attempts = models.PositiveSmallIntegerField(default=0)
    summary = models.TextField(default="", help_text="What it is doing, what it did, or why it failed.")
    details = models.JSONField(default=list, help_text="Blocks of a page.")
    asked_at = models.DateTimeField(db_default=Now())
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(name="job_needs_care", fields=["id"], condition=Q(ended_at=None) | Q(has_files=True))]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} (job {self.pk})"
