"""Margin rates. Percentages and rupees are as the clearing corporation writes them."""

from decimal import Decimal

from django.contrib.postgres.fields import ArrayField
from django.db import models

from marketdata.dated import Dated, key, within
from risk.margin.rules import Rules
from risk.margin.terms import SCENARIOS

MAX_RATE_PERCENT = 500


def _figure(help_text: str = "", *, optional: bool = False) -> models.DecimalField[Decimal | str | int, Decimal]:
    return models.DecimalField(max_digits=16, decimal_places=6, help_text=help_text, null=optional, blank=optional)


class Rule(Dated):
    """One field of `risk.margin.rules.Rules`."""

    name = models.TextField(choices=[(name, name) for name in Rules.__struct_fields__])
    value = _figure()

    class Meta(Dated.Meta):
        constraints = [key("name"), within("value", 0, 10_000)]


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
