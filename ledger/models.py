"""The ledger's entries and balances, charge rates, bank accounts, pay-ins and withdrawals."""

from django.contrib.postgres.indexes import BrinIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce, Now

from accounts.encryption import EncryptedField
from accounts.models import Client
from ledger import rules
from ledger.charges.rates import Segment, Service, SideRates
from marketdata.dated import Dated, key, within
from marketdata.models import Instrument

STANDARD_PLAN = "standard"


class Book(models.TextChoices):
    CLIENT = "CLIENT", "What the broker holds for a client"
    BANK = "BANK", "Clients' money at the bank"
    DEPOSITORY = "DEPOSITORY", "Clients' securities at the depository"
    INCOME = "INCOME", "What the broker has earned"
    CLEARING = "CLEARING", "Owed to the clearing corporations"
    LEVIES = "LEVIES", "Taxes and fees collected for others"
    MTF = "MTF", "Shares held for MTF clients, and what they cost"
    CAPITAL = "CAPITAL", "The broker's own money, put in with clients'"
    ISSUERS = "ISSUERS", "Due from companies for fractions of shares"


class Entry(models.Model):
    """A journal entry. Its legs add up to zero in each asset, and its key is unique so that it is posted once."""

    key = models.TextField(unique=True)
    narration = models.TextField()
    posted_at = models.DateTimeField(db_default=Now())
    dated = models.DateField(db_default=models.Func(function="ledger_market_date"), help_text="By market time.")
    transaction_id = models.BigIntegerField(db_default=models.Func(function="txid_current"))

    class Meta:
        indexes = [
            BrinIndex(name="entry_posted", fields=["posted_at"]),
            BrinIndex(name="entry_dated", fields=["dated"]),
        ]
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
    """One debit or credit of an entry. Postgres fills in `sequence` and `balance_after` on a client's legs."""

    entry = models.ForeignKey(Entry, models.PROTECT, db_index=False, related_name="legs")
    sequence = models.BigIntegerField(null=True)
    balance_after = models.BigIntegerField(null=True)
    acquired_on = models.DateField(null=True, help_text="Of a holding that the client brought, if it is known.")

    class Meta:
        indexes = [models.Index(name="leg_of_entry", fields=["entry", "id"])]
        constraints = [
            models.UniqueConstraint(name="leg_sequence", fields=["client", "sequence"]),
            models.CheckConstraint(name="leg_moves_something", condition=~Q(amount=0)),
            models.CheckConstraint(name="leg_cost_is_of_a_holding", condition=Q(cost_paise=0) | _IS_HOLDING),
            models.CheckConstraint(
                name="leg_book_matches_client",
                condition=Q(book=Book.CLIENT, client__isnull=False)
                | Q(book__in=[book for book in Book.values if book != Book.CLIENT], client__isnull=True),
            ),
        ]
        triggers = [rules.append_only(), rules.balanced(), rules.keep_balances(), rules.keep_house_balances()]


class Balance(Amount):
    """A running balance. A client has one row per asset. A house book has one per concurrent writer: add them up."""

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


class Levy(Dated):
    """A tax or a fee on traded value. An empty segment, exchange or group stands for any."""

    name = models.TextField(choices=[(name, name) for name in SideRates.__struct_fields__])
    segment = models.TextField(blank=True, choices=[(each.value, each.value) for each in Segment])
    exchange = models.TextField(blank=True)
    group = models.TextField(blank=True)
    buy_percent = models.DecimalField(max_digits=10, decimal_places=7)
    sell_percent = models.DecimalField(max_digits=10, decimal_places=7)

    class Meta(Dated.Meta):
        verbose_name_plural = "levies"
        constraints = [
            key("name", "segment", "exchange", "group"),
            within("buy_percent", 0, 100),
            within("sell_percent", 0, 100),
        ]


class ChargeGroup(Dated):
    """Puts a share or an underlying in a group that has levies of its own."""

    exchange = models.TextField()
    name = models.TextField(help_text="A share's symbol, or a derivative's underlying.")
    group = models.TextField(blank=True)

    class Meta(Dated.Meta):
        constraints = [key("name", "exchange")]


class BrokerageRate(Dated):
    """A plan's rate for one item: the lower of the percentage and the flat amount, or whichever is given."""

    plan = models.TextField()
    item = models.TextField(choices=[(each.value, each.value) for each in (*Segment, *Service)])
    percent = models.DecimalField(max_digits=10, decimal_places=7, null=True, blank=True)
    flat_rupees = models.DecimalField(max_digits=8, decimal_places=2, null=True, blank=True)

    class Meta(Dated.Meta):
        constraints = [key("plan", "item"), within("percent", 0, 100), within("flat_rupees", 0, 100_000)]


class ClientPlan(Dated):
    """A client's brokerage plan. A client with no row is on the standard plan."""

    client = models.ForeignKey(Client, models.PROTECT, db_index=False, related_name="+")
    plan = models.TextField(default=STANDARD_PLAN)

    class Meta(Dated.Meta):
        constraints = [key("client")]


class BankAccount(models.Model):
    """A client's bank account. Money moves only from and to one that is verified as the client's own."""

    client = models.ForeignKey(Client, models.PROTECT, related_name="bank_accounts")
    ifsc = models.CharField("IFSC", max_length=11)
    number = EncryptedField()
    verified_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        db_table = "risk_bankaccount"

    def __str__(self) -> str:
        return f"{self.ifsc} ending {self.number[-4:]}"


class PayIn(models.Model):
    """A payment as the provider reported it. One that was refused is the provider's to send back."""

    payment_id = models.TextField(primary_key=True)
    client_id = models.TextField(db_index=True)
    amount_paise = models.PositiveBigIntegerField()
    method = models.TextField()
    bank_account = models.ForeignKey(BankAccount, models.PROTECT, null=True, help_text="Empty if it was refused.")
    received_at = models.DateTimeField(db_default=Now())
    credited_on = models.DateField(null=True, help_text="The date of its ledger entry.")

    class Meta:
        db_table = "risk_payin"

    def __str__(self) -> str:
        return self.payment_id


class BankFile(models.Model):
    made_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "risk_bankfile"

    def __str__(self) -> str:
        return f"Bank file {self.pk}"


class Withdrawal(models.Model):
    """A withdrawal. The RMS adds the row as it blocks the money, and the block lasts until a bank file posts it."""

    class State(models.TextChoices):
        BLOCKED = "BLOCKED"
        SENT = "SENT"
        PAID = "PAID"
        BOUNCED = "BOUNCED"
        CANCELLED = "CANCELLED"

    reference = models.TextField(primary_key=True)
    client = models.ForeignKey(Client, models.PROTECT, related_name="+")
    bank_account = models.ForeignKey(BankAccount, models.PROTECT, db_index=False)
    amount_paise = models.PositiveBigIntegerField()
    state = models.TextField(choices=State, db_default=State.BLOCKED)
    bank_file = models.ForeignKey(BankFile, models.PROTECT, null=True, related_name="withdrawals")
    reason = models.TextField(db_default="", help_text="Why it bounced, was cancelled, or is held back.")
    requested_at = models.DateTimeField(db_default=Now(), db_index=True)
    approved_by = models.TextField(db_default="", help_text="No bank file takes it until then.")

    class Meta:
        db_table = "risk_withdrawal"
        indexes = [
            models.Index(
                name="withdrawal_open", fields=["state", "requested_at"], condition=Q(state__in=["BLOCKED", "SENT"])
            )
        ]
        constraints = [
            models.CheckConstraint(
                name="withdrawal_leaves_by_a_file",
                condition=Q(state__in=["BLOCKED", "CANCELLED"], bank_file=None)
                | Q(state__in=["SENT", "PAID", "BOUNCED"], bank_file__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return self.reference
