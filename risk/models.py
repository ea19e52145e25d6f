"""Margin rates, limits, and money on its way in or out. Rates are as the clearing corporation writes them."""

from decimal import Decimal

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from accounts.encryption import EncryptedField
from accounts.models import Client
from marketdata.dated import Dated, key, within
from risk.limits import RiskLimits
from risk.margin.rules import Rules
from risk.margin.terms import SCENARIOS
from risk.terms import Access

MAX_RATE_PERCENT = 500


def _figure(help_text: str = "", *, optional: bool = False) -> models.DecimalField[Decimal | str | int, Decimal]:
    return models.DecimalField(max_digits=16, decimal_places=6, help_text=help_text, null=optional, blank=optional)


class Rule(Dated):
    """One field of `risk.margin.rules.Rules`."""

    name = models.TextField(choices=[(name, name) for name in Rules.__struct_fields__])
    value = _figure()

    class Meta(Dated.Meta):
        constraints = [key("name"), within("value", 0, 10_000)]


class Limit(Dated):
    """One field of `risk.limits.RiskLimits`."""

    name = models.TextField(choices=[(name, name) for name in RiskLimits.__struct_fields__])
    client_id = models.TextField(blank=True, help_text="Empty for every client that has no row of its own.")
    value = models.PositiveBigIntegerField()

    class Meta(Dated.Meta):
        constraints = [
            key("client_id", "name"),
            models.CheckConstraint(name="limit_is_known", condition=Q(name__in=RiskLimits.__struct_fields__)),
        ]


class Restriction(Dated):
    """On an instrument for everyone, or on a whole venue for everyone or for one client."""

    client_id = models.TextField(blank=True)
    exchange = models.TextField()
    name = models.TextField(blank=True, help_text="A symbol, or a derivative's underlying. Empty for the venue.")
    access = models.TextField(choices=[(each.value, each.value) for each in Access])

    class Meta(Dated.Meta):
        constraints = [
            key("client_id", "name", "exchange"),
            models.CheckConstraint(name="restriction_is_known", condition=Q(access__in=[a.value for a in Access])),
            models.CheckConstraint(name="restriction_has_one_subject", condition=Q(client_id="") | Q(name="")),
        ]


class IndexUnderlying(Dated):
    """Any other underlying of an equity derivative is a stock, and is delivered."""

    underlying = models.TextField()

    class Meta(Dated.Meta):
        constraints = [key("underlying")]


class VarRate(Dated):
    symbol = models.TextField(help_text="Kite's symbol on NSE.")
    isin = models.TextField(blank=True)
    edition = models.PositiveSmallIntegerField(default=0, help_text="Which of the day's files gave it.")
    percent = _figure("VaR + ELM + ad hoc margin.")

    class Meta(Dated.Meta):
        verbose_name = "VaR rate"
        constraints = [key("symbol"), within("percent", 0, MAX_RATE_PERCENT)]
        indexes = [models.Index(fields=["isin", "since"], name="var_rate_of_isin")]


class ExposureRate(Dated):
    underlying = models.TextField()
    is_far = models.BooleanField(help_text="For short options far out of the money.")
    percent = _figure()

    class Meta(Dated.Meta):
        constraints = [key("underlying", "is_far"), within("percent", 0, 100)]


class SpanUnderlying(Dated):
    """Its risk arrays are those of the same date: arrays from two files are never mixed."""

    exchange = models.TextField(help_text="As the file names it: NSE, BSE or MCX.")
    underlying = models.TextField()
    edition = models.BigIntegerField(default=0, help_text="When the file was made, as YYYYMMDDHHMM.")
    price = _figure(optional=True)
    short_minimum = _figure("For each short option.")
    tiers = models.JSONField(default=list, blank=True, help_text="The first and last expiry of each scan tier.")
    spreads = models.JSONField(default=list, blank=True, help_text="Two expiries and a charge each, by priority.")

    class Meta(Dated.Meta):
        constraints = [key("underlying", "exchange")]


class RiskArray(Dated):
    exchange = models.TextField()
    underlying = models.TextField()
    expiry = models.DateField()
    kind = models.TextField(help_text="FUT, CE or PE.")
    strike = _figure()
    price = _figure()
    delta = _figure("The composite delta.")
    value_factor = _figure("The units of the price that the losses are for.")
    losses = ArrayField(_figure(), size=SCENARIOS)

    class Meta(Dated.Meta):
        constraints = [key("underlying", "exchange", "expiry", "strike", "kind"), within("value_factor", 1, 10**9)]


class BankAccount(models.Model):
    """Money moves only from and to one that is verified as the client's own."""

    client = models.ForeignKey(Client, models.PROTECT, related_name="bank_accounts")
    ifsc = models.CharField("IFSC", max_length=11)
    number = EncryptedField()
    verified_at = models.DateTimeField(null=True, blank=True)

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

    def __str__(self) -> str:
        return self.payment_id


class BankFile(models.Model):
    made_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"Bank file {self.pk}"


class Withdrawal(models.Model):
    """The RMS adds the row as it blocks the money. The block lasts until a bank file puts it in the ledger."""

    class State(models.TextChoices):
        BLOCKED = "BLOCKED"
        SENT = "SENT"
        PAID = "PAID"
        BOUNCED = "BOUNCED"

    reference = models.TextField(primary_key=True)
    client = models.ForeignKey(Client, models.PROTECT, related_name="+")
    bank_account = models.ForeignKey(BankAccount, models.PROTECT, db_index=False)
    amount_paise = models.PositiveBigIntegerField()
    state = models.TextField(choices=State, db_default=State.BLOCKED)
    bank_file = models.ForeignKey(BankFile, models.PROTECT, null=True, related_name="withdrawals")
    reason = models.TextField(db_default="", help_text="Why it bounced.")
    requested_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="withdrawal_leaves_by_a_file",
                condition=Q(state="BLOCKED", bank_file=None) | ~Q(state="BLOCKED") & ~Q(bank_file=None),
            )
        ]

    def __str__(self) -> str:
        return self.reference
