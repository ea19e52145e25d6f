"""GTTs and alerts. Prices are points at the instrument's scale, and times are market time."""

import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from accounts.models import Client
from marketdata.models import Instrument
from triggers.trigger_index import ArmedTrigger


class Kind(models.TextChoices):
    SINGLE = "single"
    TWO_LEG = "two-leg"
    SIMPLE = "simple"
    ATO = "ato"


GTTS = (Kind.SINGLE, Kind.TWO_LEG)
ALERTS = (Kind.SIMPLE, Kind.ATO)


class Status(models.TextChoices):
    ACTIVE = "active"
    TRIGGERED = "triggered"
    EXPIRED = "expired"
    CANCELLED = "cancelled"  # by the broker
    DISABLED = "disabled"  # its instrument is no longer listed
    DELETED = "deleted"  # by the client


def result(status: str, order_id: int = 0, reason: str = "") -> dict[str, str]:
    """Returns one order's outcome, in Kite's format."""
    return {"status": status, "order_id": str(order_id or ""), "rejection_reason": reason}


def route(partition: int, venue: str) -> str:
    return f"{partition} {venue}"


def armed_trigger_sql(row: str) -> str:
    """Returns SQL that encodes a row as the JSON array of a `ArmedTrigger`."""
    columns = {name: f"{row}.{name}" for name in ArmedTrigger.__struct_fields__}
    columns["places_orders"] = f"{row}.kind <> 'simple'"
    return f"json_build_array({', '.join(columns.values())})"


class Trigger(models.Model):
    id = models.AutoField(primary_key=True)  # the Java client reads a GTT's id as 32 bits
    uuid = models.UUIDField(null=True, unique=True, help_text="An alert's name in the API.")
    client = models.ForeignKey(Client, models.PROTECT, related_name="+")
    app_id = models.BigIntegerField()
    kind = models.TextField(choices=Kind)
    status = models.TextField(choices=Status)
    reason = models.TextField(db_default="", help_text="Why the broker ended it or, while it is active, holds it.")
    version = models.IntegerField(help_text="Rises each time that it is armed. A version fires at most once.")
    created_us = models.BigIntegerField()
    updated_us = models.BigIntegerField()
    armed_us = models.BigIntegerField(help_text="Earlier prices do not count.")
    set_on = models.DateField(null=True, help_text="The trading date on which the client last gave its terms.")
    expires_us = models.BigIntegerField(null=True)

    instrument = models.ForeignKey(Instrument, models.PROTECT, related_name="+")
    token = models.BigIntegerField()
    above = models.BigIntegerField(null=True, help_text="It fires at this price or any higher.")
    below = models.BigIntegerField(null=True, help_text="It fires at this price or any lower.")
    exactly = models.BigIntegerField(null=True)
    other = models.ForeignKey(Instrument, models.PROTECT, null=True, related_name="+", help_text="The right side.")
    other_token = models.BigIntegerField(null=True)
    operator = models.TextField(db_default="")
    seen_price = models.BigIntegerField(db_default=0, help_text="When it was armed; a GTT's `last_price`.")
    other_seen_price = models.BigIntegerField(db_default=0)

    name = models.TextField(db_default="")
    condition = models.TextField(help_text="As the client reads it.")
    orders = models.JSONField(help_text="Kite's order fields: a GTT's legs, or an alert's basket.")
    basket = ArrayField(models.BigIntegerField(), db_default=[], help_text="The instruments of an alert's orders.")
    routes = ArrayField(models.TextField(), help_text="What must be open before its orders are sent.")

    key = models.TextField(db_default="")
    fingerprint = models.TextField(db_default="", help_text="Of the request that made it, if that had a key.")

    class Meta:
        indexes = [
            models.Index(name="trigger_expiry", fields=["expires_us"], condition=Q(status="active")),
            models.Index(name="trigger_ended", fields=["updated_us"], condition=~Q(status="active")),
        ]
        constraints = [models.UniqueConstraint(name="trigger_key", fields=["client", "key"], condition=~Q(key=""))]
        triggers = [
            pgtrigger.Trigger(
                name="tell_watcher",
                when=pgtrigger.After,
                operation=pgtrigger.Insert | pgtrigger.Update,
                func=f"""
                    INSERT INTO triggers_change (old, new)
                    SELECT CASE WHEN OLD.status = 'active' THEN {armed_trigger_sql("OLD")} END,
                        CASE WHEN NEW.status = 'active' THEN {armed_trigger_sql("NEW")} END
                    WHERE 'active' IN (OLD.status, NEW.status);
                    RETURN NULL;
                """,
            )
        ]

    def __str__(self) -> str:
        return f"{'GTT' if self.kind in GTTS else 'Alert'} {self.uuid or self.pk}"


class Firing(models.Model):
    """One firing of a trigger, committed with its change of status. Orders are sent in the order of these ids."""

    trigger = models.ForeignKey(Trigger, models.PROTECT, related_name="firings", db_index=False)
    version = models.IntegerField()
    kind = models.TextField(choices=Kind)
    condition = models.TextField()
    leg = models.SmallIntegerField()
    instrument = models.ForeignKey(Instrument, models.PROTECT, related_name="+", db_index=False)
    at_us = models.BigIntegerField()
    price = models.BigIntegerField()
    quote = models.JSONField(null=True, help_text="An alert's instrument at that moment, unless it fired late.")
    orders = models.JSONField()
    routes = ArrayField(models.TextField())
    is_sent = models.BooleanField(db_default=False, help_text="Its orders may have reached the RMS.")
    results = models.JSONField(null=True, help_text="One for each order, once all are known.")

    class Meta:
        indexes = [models.Index(name="firing_pending", fields=["id"], condition=Q(results__isnull=True))]
        constraints = [models.UniqueConstraint(name="fires_once", fields=["trigger", "version"])]

    def __str__(self) -> str:
        return f"{self.trigger_id} version {self.version}"

    @property
    def outcomes(self) -> list[dict[str, str]]:
        return self.results or [result("pending") for _ in self.orders]


class Change(models.Model):
    """A change to an active trigger that the triggers process has yet to apply to its in-memory index."""

    old = models.JSONField(null=True)
    new = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"{self.old} to {self.new}"


class Progress(models.Model):
    """The one checkpoint row: every crossing up to this page of the tick log is committed."""

    page = models.BigIntegerField()
    last_prices = models.BinaryField(help_text="`Book.last_prices` at that page.")

    def __str__(self) -> str:
        return f"Page {self.page}"
