import pgtrigger
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now


class Instrument(models.Model):
    """Exchange and symbol are the lasting key. A token passes to another instrument after an expiry or a rename.

    Prices are points at `price_scale(token)`.
    """

    exchange = models.CharField(max_length=8)
    symbol = models.CharField(max_length=64)
    token = models.PositiveIntegerField()
    name = models.CharField(max_length=128, blank=True)
    isin = models.CharField(max_length=12, blank=True, db_default="")
    instrument_type = models.CharField(max_length=3)
    segment = models.CharField(max_length=16)
    tick = models.PositiveBigIntegerField()
    strike = models.PositiveBigIntegerField(default=0)
    lot_size = models.PositiveIntegerField()
    multiplier = models.PositiveIntegerField(default=1)
    expiry = models.DateField(null=True, blank=True)
    last_price = models.PositiveBigIntegerField(default=0, help_text="As the instruments file gave it; 0 if unknown.")
    is_listed = models.BooleanField(default=True)
    changed_at = models.DateTimeField(auto_now=True, db_default=Now())

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["symbol", "exchange"], name="instrument_lasting_key"),
            models.UniqueConstraint(fields=["token"], condition=Q(is_listed=True), name="instrument_listed_token"),
            models.CheckConstraint(
                condition=Q(segment="INDICES") | Q(tick__gt=0, lot_size__gt=0, multiplier__gt=0),
                name="instrument_has_tick_and_lot",
            ),
        ]
        triggers = [pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete)]

    def __str__(self) -> str:
        return f"{self.exchange}:{self.symbol}"
