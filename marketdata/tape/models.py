"""The tick log's table."""

from django.db import models
from django.db.models.functions import Now


class Page(models.Model):
    """A batch of ticks. Pages are committed in the order of their ids."""

    moves = models.BinaryField(help_text="As `marketdata.tape.pages` writes them.")
    written_at = models.DateTimeField(db_default=Now(), db_index=True)

    def __str__(self) -> str:
        return f"Page {self.pk}"
