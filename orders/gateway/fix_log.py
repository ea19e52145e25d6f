"""Logs the raw FIX messages about orders, gathered between heartbeats and stored in one COPY.

They are stored before the session's position, so the exchange replays a report that a crash loses. A request sent in a
killed gateway's last quarter second is not logged, but its order's SENT event, committed earlier, has its details.
"""

import re

from common.clock import real_time_us
from common.db.ownership import Connection
from orders.model.numbering import IDS_PER_DAY

# ClOrdID, OrigClOrdID, BusinessRejectRefID or UserRequestID. A Logon has none, so no password is ever kept.
_ORDER_ID = re.compile(r"\x01(?:11|41|379|923)=([1-9][0-9]{15})[-\x01]")
_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\0": "\\\\x00"})


def _escaped(text: str) -> str:
    """Escapes text for COPY. Postgres holds neither a NUL nor a byte that is not UTF-8, so those are spelled out."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace").translate(_COPY_ESCAPES)


class FixMessageLog:
    """Buffers FIX messages. It outlives a lost connection to Postgres, and stores them through the next."""

    def __init__(self) -> None:
        self._rows: list[str] = []

    def __len__(self) -> int:
        return len(self._rows)

    def record(self, text: str, *, is_outgoing: bool) -> None:
        if found := _ORDER_ID.search(text):
            if not text.isascii() or "\\" in text or "\t" in text or "\n" in text or "\r" in text or "\0" in text:
                text = _escaped(text)
            self._rows.append(f"{found[1]}\t{real_time_us()}\t{'t' if is_outgoing else 'f'}\t{text}\n")

    async def store(self, connection: Connection) -> None:
        if not (rows := self._rows.copy()):
            return
        for day in {row[:6] for row in rows}:
            await connection.execute("SELECT gateway_make_day_table(%s, %s)", [int(day), IDS_PER_DAY])
        statement = "COPY gateway_fixmessage (order_id, at_us, is_outgoing, text) FROM STDIN"
        async with connection.cursor() as cursor, cursor.copy(statement) as copy:
            await copy.write("".join(rows).encode())
        del self._rows[: len(rows)]
