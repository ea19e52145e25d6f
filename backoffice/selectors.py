from collections.abc import Iterator
from datetime import date

from backoffice.figures import Day, decode_day
from backoffice.models import Closing


def history(client_id: str, until: date, since: date = date.min) -> Iterator[Day]:
    """The client's posted days as last corrected, oldest first."""
    closings = Closing.objects.filter(client_id=client_id, day__range=(since, until), is_posted=True).order_by("day")
    return map(decode_day, closings.values_list("figures", flat=True).iterator(50))
