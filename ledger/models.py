from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce, Now

from accounts.models import Client
from ledger import rules
from marketdata.models import Instrument


class Book(models.TextChoices):
    CLIENT = "CLIENT", "What the broker holds for a client"
    BANK = "BANK", "Clients' money at the bank"
    DEPOSITORY = "DEPOSITORY", "Clients' securities at the depository"


class Entry(models.Model):
    key = models.TextField(unique=True)
    narration = models.TextField()
    posted_at = models.DateTimeField(db_default=Now())
    transaction_id = models.BigIntegerField(db_default=models.Func(function="txid_current"))

    class Meta:
        triggers = [rules.append_only(), rules.has_legs()]

    def __str__(self) -> str:
        return self.key


class Amount(models.Model):
    """Units of an instrument, or paise if there is none. A credit is positive, and so is what a client has."""

    book = models.TextField(choices=Book)
    client = models.ForeignKey(Client, models.PROTECT, null=True, db_index=False, related_name="+")
    instrument = models.ForeignKey(Instrument, models.PROTECT, null=True, related_name="+")
    amount = models.BigIntegerField()
    cost_paise = models.BigIntegerField(default=0)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.client_id or self.book} {self.amount:+}"


_IS_HOLDING = Q(client__isnull=False, instrument__isnull=False)


class Leg(Amount):
    """Postgres fills in `sequence` and `balance_after` on a client's legs."""

    entry = models.ForeignKey(Entry, models.PROTECT, db_index=False, related_name="legs")
    sequence = models.BigIntegerField(null=True)
    balance_after = models.BigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(name="leg_of_entry", fields=["entry", "id"])]
        constraints = [
            models.UniqueConstraint(name="leg_sequence", fields=["client", "sequence"]),
            models.CheckConstraint(name="leg_moves_something", condition=~Q(amount=0)),
            models.CheckConstraint(name="leg_cost_is_of_a_holding", condition=Q(cost_paise=0) | _IS_HOLDING),
            models.CheckConstraint(
                name="leg_book_matches_client",
                condition=Q(book=Book.CLIENT, client__isnull=False)
                | Q(book__in=[Book.BANK, Book.DEPOSITORY], client__isnull=True),
            ),
        ]
        triggers = [rules.append_only(), rules.balanced(), rules.keep_balances()]


class Balance(Amount):
    """A client has one row for each asset. A house book has as many as it has had writers at once: add them up."""

    class Meta:
        indexes = [
            models.Index("book", Coalesce("instrument", 0), name="house_balance", condition=Q(client__isnull=True))
        ]
        constraints = [
            models.UniqueConstraint(
                "client", "book", Coalesce("instrument", 0), name="client_balance", condition=Q(client__isnull=False)
            ),
            models.CheckConstraint(
                name="holding_is_possible",
                condition=~_IS_HOLDING | Q(amount__gt=0, cost_paise__gte=0) | Q(amount=0, cost_paise=0),
            ),
        ]
        triggers = [rules.written_only_by_legs()]
