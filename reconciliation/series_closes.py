"""Reads from the day's bhavcopies what they say of each series of contracts that is near its expiry."""

from collections.abc import Iterator
from datetime import date

from django.db import transaction

from common.tabular import read_rows
from marketdata.contracts import underlying_of
from marketdata.models import Instrument
from marketdata.venues import CASH_VENUES, VENUES
from reconciliation.external_records import file_pattern
from reconciliation.files import cells
from reconciliation.inbox import Inbox
from settlement.final_prices import NEAR_EXPIRY, series_of
from settlement.models import SeriesClose

_EXPIRIES = ("XpryDt", "FininstrmActlXpryDt")
_HEADINGS = ("Sgmt", "TckrSymb", "FinInstrmNm", "OptnTp", "SttlmPric", "UndrlygPric", *_EXPIRIES)


@transaction.atomic
def record(day: date) -> None:
    """Keeps what the inbox's bhavcopies say of each series that is near its expiry."""
    inbox = Inbox(day)
    for venue in VENUES:
        if venue not in CASH_VENUES and inbox.find(file_pattern("BhavCopy", day, venue)):
            closes = {series_of(each): each for each in _read(inbox, venue)}
            SeriesClose.objects.filter(day=day, exchange=venue).delete()
            SeriesClose.objects.bulk_create(closes.values())


def _read(inbox: Inbox, venue: str) -> Iterator[SeriesClose]:
    day, horizon = inbox.day, inbox.day + NEAR_EXPIRY
    near = Instrument.objects.filter(exchange=venue, expiry__range=(day - NEAR_EXPIRY, horizon))
    listed = {each.symbol: each.contract for each in near}
    with inbox.reading(file_pattern("BhavCopy", day, venue)) as path:
        for row in read_rows(path, _HEADINGS):
            expiry = min(filter(None, map(row.date, _EXPIRIES)), default=date.max)
            if (contract := listed.get(cells.udiff_symbol(row, venue))) is None and expiry > horizon:
                continue
            is_final, is_option = expiry <= day, row.text("OptnTp").upper() in ("CE", "PE")
            column = "UndrlygPric" if is_option and not is_final else "SttlmPric"
            yield SeriesClose(
                day=day,
                exchange=venue,
                underlying=underlying_of(contract) if contract else row.code("TckrSymb"),
                is_option=is_option,
                expiry=contract.expiry if contract and contract.expiry else expiry,
                is_final=is_final,
                price=cells.price(row, column, venue) if row.text(column) else 0,
            )
