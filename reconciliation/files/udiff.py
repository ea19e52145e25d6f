"""Parses the trade file and the bhavcopy, in UDiFF, the exchanges' common layout."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

from common.tabular import FileError, Row, Size, read_rows
from marketdata.contracts import MAX_TOKEN
from marketdata.models import Instrument
from marketdata.venues import SEGMENT_CODES
from reconciliation.files import cells
from risk.vocabulary import Side

LARGEST = Size(bytes=32 * 2**30, lines=100_000_000)
MAX_QUANTITY = 2**31 - 1

_INSTRUMENT = ("TradDt", "Sgmt", "FinInstrmId", "TckrSymb", "SctySrs", "XpryDt", "StrkPric", "OptnTp", "FinInstrmNm")
_TRADE = ("ClntId", "BuySellInd", "TradQty", "Pric", "UnqTradIdr", "RptdTxSts", "TradDtTm", "OrdrRef", "OrdrDtTm")
_SIDES = {"B": Side.BUY.value, "S": Side.SELL.value}
_IS_REJECTED = {"OR": False, "MD": False, "CF": False, "RJ": True}


class TradeFileRow(NamedTuple):
    row: int
    token: int
    trade_number: str
    side: str
    client_id: str
    symbol: str
    quantity: int
    price: int
    exchange_order_id: str
    traded_at: str  # as it is written
    is_rejected: bool


class BhavcopyRow(NamedTuple):
    """A row of the bhavcopy. Prices are in points."""

    price: int  # the settlement price; of an option on its expiry day, the underlying's final price
    previous: int
    expiry: date | None
    strike: int
    option_type: str
    is_delivered: bool  # a contract on a share


def read_trades(path: Path, venue: str, day: date) -> Iterator[TradeFileRow]:
    instruments: dict[str, tuple[int, str]] = {}
    iso_day = str(day)
    for row in read_rows(path, (*_INSTRUMENT, *_TRADE), most=LARGEST):
        number, order_number = cells.identifier(row, "UnqTradIdr"), cells.identifier(row, "OrdrRef")
        if row.text("TradDt") != iso_day:
            cells.check_day(row, "TradDt", day)
        name = row.text("FinInstrmId") or " ".join(map(row.text, _INSTRUMENT))
        if name not in instruments:
            instruments[name] = _instrument(row, venue)
        token, symbol = instruments[name]
        if (side := _SIDES.get(row.text("BuySellInd").upper())) is None:
            raise row.refusal("BuySellInd", "is neither B nor S")
        if (is_rejected := _IS_REJECTED.get(row.text("RptdTxSts").upper())) is None:
            raise row.refusal("RptdTxSts", f"is none of {', '.join(_IS_REJECTED)}")
        if not 0 < (quantity := row.whole("TradQty")) <= MAX_QUANTITY:
            raise row.refusal("TradQty", f"must be from 1 to {MAX_QUANTITY:,}")
        if not (traded_at := row.text("TradDtTm")).isprintable():
            traded_at = row.remark("TradDtTm")
        client_id, price = row.code("ClntId"), cells.price(row, "Pric", venue)
        yield TradeFileRow(
            row.line, token, number, side, client_id, symbol, quantity, price, order_number, traded_at, is_rejected
        )


def _instrument(row: Row, venue: str) -> tuple[int, str]:
    symbol = cells.udiff_symbol(row, venue)
    if row.text("FinInstrmId"):
        if not 0 < (token := row.whole("FinInstrmId") * 256 + SEGMENT_CODES[venue]) <= MAX_TOKEN:
            raise row.refusal("FinInstrmId", "is not an exchange's token")
        return token, symbol
    # MCX gives a contract by its terms alone.
    expiry, strike, option_type = _terms(row, venue)
    terms = {"expiry": expiry, "strike": strike, "instrument_type": option_type or "FUT"}
    found = Instrument.objects.filter(exchange=venue, name=row.code("TckrSymb"), **terms).first()
    if found is None:
        raise row.refusal("TckrSymb", "has no `FinInstrmId`, and no loaded contract has its terms")
    return found.token, found.symbol


def _terms(row: Row, venue: str) -> tuple[date | None, int, str]:
    option_type = row.text("OptnTp").upper()
    if option_type not in ("CE", "PE"):
        return row.date("XpryDt"), 0, ""
    return row.date("XpryDt"), cells.price(row, "StrkPric", venue), option_type


def read_bhavcopy(path: Path, venue: str, day: date) -> dict[str, BhavcopyRow]:
    """Returns the bhavcopy's rows by symbol."""
    closes: dict[str, BhavcopyRow] = {}
    for row in read_rows(path, (*_INSTRUMENT, "FinInstrmTp", "PrvsClsgPric", "SttlmPric", "NewBrdLotQty")):
        cells.check_day(row, "TradDt", day)
        symbol = cells.udiff_symbol(row, venue)
        previous = cells.price(row, "PrvsClsgPric", venue) if row.text("PrvsClsgPric") else 0
        is_delivered = row.code("FinInstrmTp") in ("STF", "STO")
        close = BhavcopyRow(cells.price(row, "SttlmPric", venue), previous, *_terms(row, venue), is_delivered)
        if closes.setdefault(symbol, close) != close:
            raise FileError(f"Row {row.line} repeats {symbol} with other values.")
    return closes
