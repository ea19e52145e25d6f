"""Stored health readings and incidents."""

from datetime import datetime, timedelta

from django.db import models

REPORT_WITHIN = timedelta(hours=2)


class Second(models.Model):
    """One second's `readings.Reading`. Only the last hour's are kept."""

    at = models.BigIntegerField(primary_key=True)
    reading = models.JSONField()
    happenings = models.JSONField()

    def __str__(self) -> str:
        return str(self.at)


class Minute(models.Model):
    """One minute's totals for the service objectives, kept if the market was open or an order was placed."""

    at = models.DateTimeField(primary_key=True)
    open_s = models.IntegerField(default=0)
    stopped_s = models.IntegerField(default=0)  # of those
    stale_s = models.IntegerField(default=0)  # of those, with delayed prices
    orders = models.IntegerField(default=0)
    placement = models.JSONField(default=dict)  # `readings.LatencyHistogram`
    acknowledgement = models.JSONField(default=dict)
    oldest_unknown_s = models.FloatField(default=0)

    def __str__(self) -> str:
        return f"{self.at:%Y-%m-%d %H:%M}"


class Incident(models.Model):
    """A period of stopped or slow trading. It is only a candidate until it has lasted five minutes and is opened."""

    started_at = models.DateTimeField()
    last_trouble_at = models.DateTimeField()
    opened_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    causes = models.JSONField(default=dict)  # the seconds that each lasted
    timeline = models.JSONField(default=list)  # Unix seconds, and words
    clients = models.JSONField(default=list)
    reported_at = models.DateTimeField("reported to the exchanges at", null=True, blank=True)
    root_cause = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(models.Value(True), condition=models.Q(ended_at=None), name="one_spell_at_a_time")
        ]

    def __str__(self) -> str:
        return f"Incident {self.pk}"

    @property
    def report_by(self) -> datetime:
        return self.started_at + REPORT_WITHIN
