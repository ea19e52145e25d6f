"""Members of staff, and the actions that they request and approve."""

from datetime import datetime, timedelta

import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Now
from django.urls import reverse

from accounts.encryption import EncryptedField
from accounts.models import StaffLogEntry, User
from common.db.triggers import REMOVAL, refuse
from console.control.roles import Role, Roles

STAFF_NAME_PATTERN = r"\A[a-z][a-z0-9._-]{1,29}\Z"
PREVIEW_LIFE = timedelta(minutes=15)
REQUEST_LIFE = timedelta(hours=24)


class Staff(models.Model):
    """A member of staff. Names are lower case and client ids are not, so the two never collide."""

    name = models.TextField(primary_key=True)
    user = models.OneToOneField(User, models.PROTECT)
    roles = ArrayField(models.TextField(choices=Role), default=list)
    invitation = models.TextField(blank=True, help_text="The digest of the link that sets password and authenticator.")
    invited_until = models.DateTimeField(null=True)
    generation = models.IntegerField(default=0, help_text="Sessions that began under another have ended.")

    class Meta:
        verbose_name_plural = "staff"
        constraints = [models.CheckConstraint(name="staff_name_plain", condition=Q(name__regex=STAFF_NAME_PATTERN))]

    def __str__(self) -> str:
        return self.name

    def may(self, roles: Roles) -> bool:
        return self.user.is_active and (self.user.is_superuser or any(role in self.roles for role in roles))

    @property
    def titles(self) -> list[str]:
        return [*self.roles, *(["superuser"] if self.user.is_superuser else [])]


class Action(models.Model):
    """One submission of an operation's form, and its outcome. The request itself is immutable."""

    class State(models.TextChoices):
        DRAFT = "DRAFT", "Not yet confirmed"
        PENDING = "PENDING", "Awaits approval"
        RUNNING = "RUNNING", "Under way"
        DONE = "DONE"
        FAILED = "FAILED", "Not done"
        DECLINED = "DECLINED"
        WITHDRAWN = "WITHDRAWN"
        EXPIRED = "EXPIRED"

    id = models.UUIDField(primary_key=True)
    operation = models.TextField()
    asked_by = models.ForeignKey(Staff, models.PROTECT, related_name="+", db_index=False)
    asked_at = models.DateTimeField(db_default=Now())
    reason = models.TextField(blank=True)
    form = EncryptedField(help_text="As JSON: each field's values, as they were typed.")
    files = models.JSONField(default=list, help_text="The field, name, place in storage and SHA-256 of each.")
    summary = models.TextField()
    subject = models.TextField(blank=True)
    old = models.JSONField()
    new = models.JSONField()
    preview = models.JSONField()
    scope = models.JSONField(null=True)
    needs_approval = models.BooleanField()

    state = models.TextField(choices=State, default=State.DRAFT)
    approved_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+", db_index=False)
    changed_at = models.DateTimeField(db_default=Now())
    outcome = models.TextField(blank=True)
    details = models.JSONField(default=list)

    class Meta:
        indexes = [
            models.Index(
                name="action_is_open",
                fields=["state", "asked_at"],
                condition=Q(state__in=["DRAFT", "PENDING", "RUNNING"]),
            )
        ]
        constraints = [
            models.CheckConstraint(name="approved_by_another", condition=~Q(approved_by=F("asked_by"))),
            models.CheckConstraint(
                name="approved_before_done",
                condition=Q(needs_approval=False) | Q(approved_by__isnull=False) | ~Q(state__in=["RUNNING", "DONE"]),
            ),
        ]
        triggers = [
            refuse("never_deleted", REMOVAL, "A staff action is never deleted."),
            pgtrigger.Trigger(
                name="only_moves_on",
                when=pgtrigger.Before,
                operation=pgtrigger.Update,
                declare=[("free", "text[] := '{state,approved_by_id,changed_at,outcome,details}'")],
                func="""
                    IF OLD.state NOT IN ('DRAFT', 'PENDING', 'RUNNING')
                        OR OLD.approved_by_id <> coalesce(NEW.approved_by_id, '')
                        OR to_jsonb(OLD) - free <> to_jsonb(NEW) - free
                    THEN
                        RAISE integrity_constraint_violation USING MESSAGE = 'A staff action is never edited.';
                    END IF;
                    RETURN NEW;
                """,
            ),
        ]

    def __str__(self) -> str:
        return self.summary

    def get_absolute_url(self) -> str:
        return reverse("admin:action", args=[self.pk])

    @property
    def key(self) -> str:
        """The action's idempotency key for the RMS and the ledger."""
        return f"staff:{self.pk.hex}"

    @property
    def by(self) -> str:
        return self.asked_by_id

    @property
    def approver(self) -> str:
        return self.approved_by_id or ""

    @property
    def expires_at(self) -> datetime:
        return self.changed_at + (REQUEST_LIFE if self.state == self.State.PENDING else PREVIEW_LIFE)

    @property
    def entries(self) -> models.QuerySet[StaffLogEntry]:
        """The action's entries in the staff log."""
        return StaffLogEntry.objects.filter(action_id=self.pk)
