"""The candle tables. Candles are kept by instrument, not token, so they outlive an expiry. Times are Unix seconds."""

from django.db import models

from marketdata.candles.bars import DAY
from marketdata.models import Instrument


class Source(models.IntegerChoices):
    FEED = 0
    FILE = 1
    SUM = 2, "Summed from a file's shorter candles"


class Candle(models.Model):
    """A stored candle, in points. The feed gives minutes and days; a file may give any interval."""

    pk = models.CompositePrimaryKey("instrument", "minutes", "start_s")
    instrument = models.ForeignKey(Instrument, models.PROTECT, db_index=False, related_name="+")
    minutes = models.SmallIntegerField()
    source = models.SmallIntegerField(choices=Source, default=Source.FEED)
    start_s = models.BigIntegerField()
    open = models.BigIntegerField()
    high = models.BigIntegerField()
    low = models.BigIntegerField()
    close = models.BigIntegerField()
    volume = models.BigIntegerField()
    open_interest = models.BigIntegerField()
    previous_close = models.BigIntegerField(default=0, help_text="The day before's; 0 if unknown.")

    class Meta:
        indexes = [models.Index(fields=["start_s"], condition=models.Q(minutes=DAY), name="candle_days")]

    def __str__(self) -> str:
        return f"{self.instrument_id} at {self.start_s}"


class Gap(models.Model):
    """A span whose trades the exchange could no longer resend, so its minute candles lack them."""

    instrument = models.ForeignKey(Instrument, models.PROTECT, null=True, blank=True, help_text="Empty for all.")
    since_s = models.BigIntegerField()
    until_s = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.instrument_id} from {self.since_s} to {self.until_s}"


class Checkpoint(models.Model):
    """The last packet of an engine that the candles include. It is committed with them."""

    engine = models.SmallIntegerField(primary_key=True)
    writer = models.TextField(blank=True, help_text="The only recorder that may move it.")
    run = models.BigIntegerField(default=1)
    seq = models.BigIntegerField(default=0)
    market_time_us = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"engine {self.engine} at {self.run}:{self.seq}"


class Adjustment(models.Model):
    """A corporate action for which earlier candles' prices were scaled by `old_shares` over `new_shares`."""

    instrument = models.ForeignKey(Instrument, models.PROTECT, db_index=False, related_name="+")
    ex_date = models.DateField()
    old_shares = models.PositiveIntegerField()
    new_shares = models.PositiveIntegerField()
    is_dividend = models.BooleanField(default=False, help_text="If so, quantities were left as they were.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["instrument", "ex_date", "old_shares", "new_shares"], name="candles_adjusted_once"
            )
        ]

    def __str__(self) -> str:
        return f"{self.instrument_id} {self.old_shares}:{self.new_shares} on {self.ex_date}"
