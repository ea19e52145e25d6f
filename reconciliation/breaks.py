"""Turning the night's differences into breaks: each once, and closed again if the difference goes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from reconciliation.models import Break, Kind

# These stand from night to night, while trading moves both sides alike.
_RUNNING = (Kind.POSITION, Kind.HOLDING)


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """A transaction in which nobody else raises the night's breaks or resolves one."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('breaks'), 0)")
        yield


def record(found: Iterable[Break], examined: QuerySet[Break]) -> None:
    """`found` are unsaved. An open break among `examined` that is not among them has gone."""
    new = {(each.kind, each.subject): each for each in found}
    gone = []
    for known in examined.filter(closed_at=None):
        same = new.get((known.kind, known.subject))
        if same is not None and _difference(same) == _difference(known):
            del new[known.kind, known.subject]
        else:
            gone.append(known.pk)
    Break.objects.filter(pk__in=gone).update(closed_at=Now())
    for accepted in examined.filter(resolution__action="accept"):
        same = new.get((accepted.kind, accepted.subject))
        if same is not None and _difference(same) == _difference(accepted):
            del new[accepted.kind, accepted.subject]
    Break.objects.bulk_create(new.values(), batch_size=2000)


def _difference(found: Break) -> Any:
    ours: Any = found.ours
    theirs: Any = found.theirs
    if found.kind in _RUNNING:
        return theirs["quantity"] - ours["quantity"]
    return [side and {name: value for name, value in side.items() if name != "source"} for side in (ours, theirs)]
