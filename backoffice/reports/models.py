"""Margin statements, the daily proofs of clients' funds, and returns of idle funds."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from accounts.models import Client


class MarginStatement(models.Model):
    """A client's margin at a day's end and at its worst snapshot, with the funds behind it. In paise."""

    client = models.ForeignKey(Client, models.PROTECT, db_index=False, related_name="+")
    day = models.DateField(db_index=True)
    cash = models.BigIntegerField()
    collateral = models.BigIntegerField()
    span = models.BigIntegerField()
    exposure = models.BigIntegerField()
    other = models.BigIntegerField(help_text="Margin on shares, and expiry-day and delivery margins.")
    peak_required = models.BigIntegerField(null=True)
    peak_funds = models.BigIntegerField(null=True)
    shortfall = models.BigIntegerField(help_text="The worse of the peak's and the day's end's.")
    days_running = models.PositiveSmallIntegerField(help_text="Trading days of shortfall in a row, with this one.")
    penalty = models.BigIntegerField(help_text="What the clearing corporation's rules would levy.")

    class Meta:
        constraints = [models.UniqueConstraint(name="one_margin_statement", fields=["client", "day"])]
        indexes = [models.Index(name="margin_shortfall", fields=["day"], condition=Q(shortfall__gt=0))]

    def __str__(self) -> str:
        return f"{self.client_id} {self.day}"

    @property
    def funds(self) -> int:
        return self.cash + self.collateral

    @property
    def required(self) -> int:
        return self.span + self.exposure + self.other


class CoverProof(models.Model):
    """Whether the money at the bank and the clearing corporations covered what clients were owed at a day's end."""

    day = models.DateField(primary_key=True)
    bank_paise = models.BigIntegerField(help_text="The statement's closing balance.")
    clearing_paise = models.BigIntegerField(help_text="Obligations yet to settle; positive if they are due to us.")
    credit_paise = models.BigIntegerField(help_text="The balances of the clients who are in credit.")
    in_transit_paise = models.BigIntegerField(help_text="Withdrawals that the bank has yet to pay.")
    debit_paise = models.BigIntegerField(help_text="What the other clients owe. It counts for nothing.")
    files = models.JSONField(help_text="The SHA-256 of each file that the bank's and the clearing figures come from.")
    balances_name = models.TextField(help_text="Every client's balance, in the default storage.")
    balances_sha256 = models.CharField(max_length=64)
    made_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"Cover on {self.day}"

    @property
    def held_paise(self) -> int:
        return self.bank_paise + self.clearing_paise

    @property
    def owed_paise(self) -> int:
        return self.credit_paise + self.in_transit_paise

    @property
    def surplus_paise(self) -> int:
        return self.held_paise - self.owed_paise


class IdleReturn(models.Model):
    """One client's part in a settlement of running accounts. The amount is committed before the RMS is asked."""

    class State(models.TextChoices):
        DUE = "DUE"
        ASKED = "ASKED"
        RETURNED = "RETURNED"
        RETAINED = "RETAINED"
        NO_BANK_ACCOUNT = "NO_BANK_ACCOUNT"

    day = models.DateField()
    client = models.ForeignKey(Client, models.PROTECT, db_index=False, related_name="+")
    state = models.TextField(choices=State, default=State.DUE)
    amount_paise = models.PositiveBigIntegerField(default=0)
    retained_paise = models.PositiveBigIntegerField(default=0)
    bank_account = models.ForeignKey("ledger.BankAccount", models.PROTECT, null=True, db_index=False, related_name="+")
    reference = models.TextField(blank=True, help_text="The withdrawal's.")

    class Meta:
        constraints = [models.UniqueConstraint(name="one_idle_return", fields=["day", "client"])]

    def __str__(self) -> str:
        return f"{self.client_id} {self.day}"
