"""Times the step that issues contract notes: read, set, encrypted, signed, stored, and queued for mailing.

It runs by the wall clock in a child that is held to one core, and whose peak memory is its own.
"""

import multiprocessing
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import django
from django.db import connection, transaction

from benchmarks.eod import samples
from common.outbox.models import Message
from settlement.documents import issuing
from settlement.documents.models import NoteDocument


def measure(notes: int, trades: int) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), django.setup) as child:
        # The first note pays for the imports, which would make the smaller size look slower than it is.
        _bill(0, 1, 1)
        child.submit(_issue, connection.settings_dict).result()
        _bill(1, notes, trades)
        seconds, peak_mb = child.submit(_issue, connection.settings_dict).result()
    if not NoteDocument.objects.count() == Message.objects.count() == notes + 1:
        raise RuntimeError("Some notes were not stored or not mailed.")
    return {"notes": notes, "trades_a_note": trades, "seconds": round(seconds, 2), "peak_mb": peak_mb}


@transaction.atomic
def _bill(first: int, notes: int, trades: int) -> None:
    for seed, client in enumerate(samples.clients(first, notes), first):
        samples.store(client, samples.figures(trades, seed))


def _issue(database: dict[str, Any]) -> tuple[float, int]:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    connection.settings_dict.update(database)
    started = time.perf_counter()
    issuing.issue(samples.DAY, lambda done, total: None)
    seconds = time.perf_counter() - started
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(peak_kb) // 1024
