"""Contract notes, clients' closed days, settlement prices, shortages, and the state of end-of-day runs."""

import msgspec
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from accounts.models import Client
from common.db.triggers import append_only
from ledger.models import Entry
from marketdata.models import Instrument
from settlement.figures import NoteFigures


class ContractNote(models.Model):
    """A numbered contract note. It is never changed: a correction is a new note that supersedes it."""

    number = models.TextField(unique=True)
    financial_year = models.PositiveSmallIntegerField(help_text="The year in whose April it began.")
    serial = models.PositiveBigIntegerField()
    client = models.ForeignKey(Client, models.PROTECT, db_index=False, related_name="contract_notes")
    trade_date = models.DateField(db_index=True)
    net_paise = models.BigIntegerField(help_text="Positive if it is due to the client.")
    entry = models.OneToOneField(Entry, models.PROTECT, null=True, related_name="+", help_text="None if nothing moved.")
    supersedes = models.OneToOneField("self", models.PROTECT, null=True, related_name="superseded_by")
    data = models.TextField()
    made_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "backoffice_contractnote"
        indexes = [models.Index(name="note_of_client", fields=["client", "trade_date"])]
        constraints = [
            models.UniqueConstraint(name="note_serial", fields=["financial_year", "serial"]),
            models.UniqueConstraint(
                name="one_first_note", fields=["client", "trade_date"], condition=Q(supersedes=None)
            ),
        ]
        triggers = [append_only("A contract note is never edited: supersede it.")]

    def __str__(self) -> str:
        return self.number

    @property
    def figures(self) -> NoteFigures:
        return msgspec.json.decode(self.data, type=NoteFigures)


class Closing(models.Model):
    """A client's closed day. It holds all that is needed to work the day out again, once its trades are archived."""

    pk = models.CompositePrimaryKey("client_id", "day")
    client_id = models.TextField(db_collation="C")
    day = models.DateField()
    is_posted = models.BooleanField(help_text="False while a break holds it back.")
    version = models.PositiveIntegerField(help_text="How many times it has been posted.")
    figures = models.TextField(help_text="A `figures.Day`.")
    workings = models.TextField()
    awaits_statement = models.BooleanField(default=True, help_text="Its margin statement is to be made, or remade.")

    class Meta:
        db_table = "backoffice_closing"
        indexes = [
            models.Index(name="closing_held_back", fields=["client_id"], condition=Q(is_posted=False)),
            models.Index(name="closing_awaits_statement", fields=["day"], condition=Q(awaits_statement=True)),
        ]

    def __str__(self) -> str:
        return f"{self.client_id} {self.day}"


class OpeningPosition(models.Model):
    """A position that a client brought from another system."""

    client = models.ForeignKey(Client, models.PROTECT, db_index=False, related_name="+")
    instrument = models.ForeignKey(Instrument, models.PROTECT, db_index=False, related_name="+")
    product = models.TextField()
    quantity = models.BigIntegerField(help_text="Negative when short.")
    cost_paise = models.PositiveBigIntegerField()
    acquired_on = models.DateField(null=True)

    class Meta:
        db_table = "backoffice_openingposition"
        constraints = [models.UniqueConstraint(name="one_opening_position", fields=["client", "instrument"])]

    def __str__(self) -> str:
        return f"{self.client_id} {self.quantity:+} {self.instrument}"


class SeriesClose(models.Model):
    """A day's bhavcopy price for an underlying's future, or for its options, of one near expiry."""

    pk = models.CompositePrimaryKey("underlying", "expiry", "exchange", "is_option", "day")
    underlying = models.TextField()
    expiry = models.DateField(help_text="As our instruments have it, if they have the contracts.")
    exchange = models.TextField()
    is_option = models.BooleanField()
    day = models.DateField()
    is_final = models.BooleanField(help_text="They expired on this day.")
    price = models.BigIntegerField(help_text="In points: the future's, or the options' underlying's. 0 if not given.")

    class Meta:
        db_table = "backoffice_seriesclose"

    def __str__(self) -> str:
        return f"{self.exchange}:{self.underlying} {self.expiry} on {self.day}"


# The steps of the end of day that must run again once a day has been billed afresh.
LIST_DEBITS, RECORD_MARGINS, ISSUE_NOTES = "list_debits", "record_margins", "issue_notes"


class State(models.TextChoices):
    WAITING = "WAITING"
    RUNNING = "RUNNING"
    DONE = "DONE"
    FAILED = "FAILED"


class Run(models.Model):
    """One request to run the end of day."""

    day = models.DateField(null=True, help_text="Empty for every day that is due.")
    state = models.TextField(choices=State, default=State.WAITING)
    summary = models.TextField(default="")
    asked_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "backoffice_run"

    def __str__(self) -> str:
        return f"Run {self.pk}"


class StepRun(models.Model):
    """The state of one end-of-day step for one day."""

    day = models.DateField()
    name = models.TextField()
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="steps", help_text="The last to try it.")
    state = models.TextField(choices=State)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    summary = models.TextField(default="", help_text="What it did, or why it failed.")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "backoffice_steprun"
        constraints = [models.UniqueConstraint(name="one_state_per_step", fields=["day", "name"])]

    def __str__(self) -> str:
        return f"{self.day} {self.name}"


class SettlementPrice(models.Model):
    """A bhavcopy's price, in points. For an option on its expiry day, it is the underlying's final price."""

    pk = models.CompositePrimaryKey("day", "symbol", "exchange")
    day = models.DateField()
    exchange = models.TextField()
    symbol = models.TextField()
    price = models.BigIntegerField()

    class Meta:
        db_table = "reconciliation_settlementprice"

    def __str__(self) -> str:
        return f"{self.exchange}:{self.symbol} on {self.day}"


class Shortage(models.Model):
    """Shares that were due on `day` and were not delivered, and the price in points at which that was settled."""

    day = models.DateField(db_index=True)
    trade_date = models.DateField()
    client_id = models.TextField()
    exchange = models.TextField()
    symbol = models.TextField()
    quantity = models.BigIntegerField()  # negative if our client failed to deliver, and pays; else it is paid
    price = models.BigIntegerField()
    is_closed_out = models.BooleanField()  # otherwise bought in by auction

    class Meta:
        db_table = "reconciliation_shortage"

    def __str__(self) -> str:
        return f"{self.client_id} {self.quantity:+} {self.symbol}"
