"""Drops old dates' partitions from Postgres, once the archive is verified to hold all their records."""

from datetime import date, timedelta

from django.conf import settings
from django.db import OperationalError, connection
from psycopg import errors

from backoffice.archive import checking, online
from backoffice.archive.models import Drop, Volume
from backoffice.archive.sealing import archive_lock
from backoffice.archive.vault import ArchiveError, Vault, vault
from common.progress import Progress, ignore_progress
from orders import unposted
from orders.model.numbering import IDS_PER_DAY, id_before_first
from orders.models import Order
from orders.queries import UNFINISHED
from reconciliation.models import Break
from settlement.models import SeriesClose, SettlementPrice

# A drop needs its parent table to itself for an instant, and orders queue behind it while it waits.
LOCK_WAIT_MS = 250


def drop_old(day: date, progress: Progress = ignore_progress) -> str:
    """Drops the old dates. Raises `ArchiveError` for one whose archive does not verify, and keeps it."""
    first_kept = day - timedelta(days=settings.DAYS_ONLINE)
    old = [each for each in online.days() if each < first_kept]
    store, kept = vault(), []
    for done, each in enumerate(old):
        progress(done, len(old))
        if cause := _still_needed(each) or _drop(store, each):
            kept.append(f" Kept {each}: {cause}.")
    # A correction can reach back only to a day that is still here, and needs the prices from there on.
    oldest = min([first_kept, *online.days()])
    SettlementPrice.objects.filter(day__lt=oldest).delete()
    SeriesClose.objects.filter(day__lt=oldest).delete()
    progress(len(old), len(old))
    return f"Dates dropped from Postgres: {len(old) - len(kept)}.{''.join(kept)}"


def _still_needed(day: date) -> str:
    first = id_before_first(day)
    if not unposted.is_settled(day) or day >= (unposted.oldest_needed() or date.max):
        return "it is not wholly settled"
    if not Volume.objects.filter(day=day).exists():
        return "it is not sealed yet"
    if Order.objects.filter(UNFINISHED, order_id__range=(first, first + IDS_PER_DAY - 1)).exists():
        return "it has an unfinished order"
    if Break.objects.filter(day=day, closed_at=None).exists():
        return "it has an open break"
    return ""


def _drop(store: Vault, day: date) -> str:
    """Drops a date's partitions, or returns why that must wait for another night."""
    try:
        with archive_lock(), connection.cursor() as cursor:
            if not online.partitions(day):
                return ""
            cursor.execute(f"SET LOCAL lock_timeout = {LOCK_WAIT_MS}")
            cursor.execute("SELECT archive_lock_day(%s)", [day])
            sealed, sizes = list(Volume.objects.filter(day=day, drop=None)), store.sizes()
            for volume in sealed:
                checking.check_volume(store, volume, Volume.objects.filter(number=volume.number - 1).first(), sizes)
            for difference in checking.differences(store, day):
                if difference.lost:
                    raise ArchiveError(str(difference))
                return "it has records that are not sealed yet"
            Drop.objects.bulk_create(Drop(volume=volume) for volume in sealed)
            cursor.execute("SELECT archive_drop_day(%s)", [day])
    except ArchiveError as error:
        raise ArchiveError(f"{day} stays in Postgres, because its archive does not verify. {error.message}") from None
    except OperationalError as error:
        if not isinstance(error.__cause__, errors.LockNotAvailable):
            raise
        return "its tables are in use"
    return ""
