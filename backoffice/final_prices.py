"""Which contracts expire at a day's close, and at what price.

A holiday moves an expiry, and the instruments file may never say so. The day's bhavcopy does, and is believed over the
calendar: it gives an option its underlying's final price only when the option expires, and otherwise its premium.
"""

from collections.abc import Collection, Iterator, Mapping
from datetime import date, timedelta

from django.db import transaction

from backoffice.models import SeriesClose
from common.tabular import read_rows
from common.venues import CASH_VENUES, VENUES
from marketdata.contracts import Contract, underlying_of
from marketdata.models import DayPrice, Instrument
from marketdata.selectors import last_trading_days
from reconciliation.files import cells
from reconciliation.inbox import Inbox
from reconciliation.street import named
from risk.terms import Name

# No run of holidays moves an expiry further than this.
NEAR_EXPIRY = timedelta(days=10)
_EXPIRIES = ("XpryDt", "FininstrmActlXpryDt")
_HEADINGS = ("Sgmt", "TckrSymb", "FinInstrmNm", "OptnTp", "SttlmPric", "UndrlygPric", *_EXPIRIES)

Series = tuple[str, str, bool, date]  # exchange, underlying, whether it is of options, and expiry


@transaction.atomic
def record(day: date) -> None:
    """Keeps what the inbox's bhavcopies say of each series that is near its expiry."""
    inbox = Inbox(day)
    for venue in VENUES:
        if venue not in CASH_VENUES and inbox.find(named("BhavCopy", day, venue)):
            closes = {_series_of(each): each for each in _read(inbox, venue)}
            SeriesClose.objects.filter(day=day, exchange=venue).delete()
            SeriesClose.objects.bulk_create(closes.values())


def _read(inbox: Inbox, venue: str) -> Iterator[SeriesClose]:
    day, horizon = inbox.day, inbox.day + NEAR_EXPIRY
    near = Instrument.objects.filter(exchange=venue, expiry__range=(day - NEAR_EXPIRY, horizon))
    listed = {each.symbol: each.contract for each in near}
    with inbox.reading(named("BhavCopy", day, venue)) as path:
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


def final_prices(day: date, contracts: Collection[Contract], prices: Mapping[Name, int]) -> dict[Name, int | None]:
    """Of those contracts that expire at this close; None if no file has the price. `prices` are the day's own."""
    near = [(each, each.expiry) for each in contracts if each.expiry and each.expiry <= day + NEAR_EXPIRY]
    if not near:
        return {}
    last_days = last_trading_days((each.exchange, expiry) for each, expiry in near)
    rows = SeriesClose.objects.filter(
        underlying__in={underlying_of(each) for each, _ in near}, expiry__gte=min(last_days.values()), day__lte=day
    )
    latest = {_series_of(row): row for row in rows.order_by("day")}
    found: dict[Name, int | None] = {}
    for contract, expiry in near:
        name, last_day = (contract.exchange, contract.symbol), last_days[contract.exchange, expiry]
        family = contract.exchange, underlying_of(contract), contract.instrument_type != "FUT"
        # A weekly option is named for its expiry, so the exchange renames it when that moves.
        closes = [latest[key] for each in (expiry, last_day) if (key := (*family, each)) in latest]
        close = max(closes, key=lambda each: each.day, default=None)
        if close and close.day == day:
            if close.is_final:
                found[name] = prices.get(name) or close.price
        elif last_day < day and name not in prices:
            found[name] = close.price if close and close.day >= last_day else _loaded_price(contract, last_day)
        elif last_day <= day:
            found[name] = prices.get(name)
    return found


def _loaded_price(contract: Contract, day: date) -> int | None:
    """For a contract whose last day was closed without a record of its series."""
    price = DayPrice.objects.filter(exchange=contract.exchange, symbol=contract.symbol, since=day).first()
    if price is None:
        return None
    return price.settlement if contract.instrument_type == "FUT" else price.underlying


def _series_of(close: SeriesClose) -> Series:
    return close.exchange, close.underlying, close.is_option, close.expiry
