"""The trade file and the bhavcopy, in the exchanges' common UDiFF layout."""

from collections.abc import Iterator

from common.clock import timestamp_text
from common.money import decimal_text
from marketdata.venues import CASH_VENUES, price_scale
from orders.gateway.fix import Side
from sandbox.exchange.core import securities
from sandbox.exchange.core.prices import Closes, is_on_index
from sandbox.exchange.core.sizes import multiplier
from sandbox.exchange.core.state import Instrument, State
from sandbox.exchange.demo.universe import ISINS

# Each venue's exchange and segment.
SEGMENTS = {
    "NSE": ("NSE", "CM"),
    "BSE": ("BSE", "CM"),
    "NFO": ("NSE", "FO"),
    "BFO": ("BSE", "FO"),
    "CDS": ("NSE", "CD"),
    "MCX": ("MCX", "CO"),
}
_INSTRUMENT = "FinInstrmTp,FinInstrmId,ISIN,TckrSymb,SctySrs,XpryDt,FininstrmActlXpryDt,StrkPric,OptnTp,FinInstrmNm"
BHAVCOPY_COLUMNS = (
    f"TradDt,BizDt,Sgmt,Src,{_INSTRUMENT},OpnPric,HghPric,LwPric,ClsPric,LastPric,PrvsClsgPric,UndrlygPric,SttlmPric,"
    "OpnIntrst,ChngInOpnIntrst,TtlTradgVol,TtlTrfVal,TtlNbOfTxsExctd,SsnId,NewBrdLotQty,Rmks,Rsvd1,Rsvd2,Rsvd3,Rsvd4"
)
TRADE_COLUMNS = (
    f"TradDt,BizDt,Sgmt,Src,Xchg,ClrMmbId,Brkr,{_INSTRUMENT},ClntTp,ClntId,FullyExctdConfSnt,OrgnlCtdnPtcptId,"
    "CtdnPtcptId,SttlmTp,SctiesSttlmTxId,BuySellInd,TradQty,NewBrdLotQty,Pric,UnqTradIdr,RptdTxSts,TradDtTm,UpdDt,"
    "OrdrRef,OrdrDtTm,InstgUsr,CtclId,TradRegnOrgn,OrdrTp,BlckDealInd,SttlmCycl,MktTpandId,Rmks,Rsvd01,Rsvd02,Rsvd03,"
    "Rsvd04"
)

Row = dict[str, object]


def settlement_type(state: State, share: Instrument) -> str:
    """NSE Clearing's letter for a normal settlement, or for one in trade for trade."""
    return "W" if securities.settles_gross(state, share) else "N"


def describe(state: State, instrument: Instrument) -> Row:
    exchange, segment = SEGMENTS[instrument.venue]
    row: Row = {"TradDt": state.day, "BizDt": state.day, "Sgmt": segment, "Src": exchange}
    row |= {"FinInstrmId": instrument.token >> 8, "NewBrdLotQty": instrument.lot_size}
    if instrument.expiry is None:
        symbol, series = securities.symbol_and_series(instrument)
        row["SctySrs"] = securities.bse_group(state, instrument) if instrument.venue == "BSE" else series
        names = {"ISIN": ISINS.get(instrument.symbol), "TckrSymb": symbol, "FinInstrmNm": instrument.name}
        return row | names | {"FinInstrmTp": "STK", "SttlmTp": settlement_type(state, instrument)}
    future, option = {"CDS": ("CDF", "CDO"), "MCX": ("COF", "FUO")}.get(
        instrument.venue, ("IDF", "IDO") if is_on_index(state, instrument) else ("STF", "STO")
    )
    row |= {"FinInstrmTp": future, "TckrSymb": instrument.name, "FinInstrmNm": instrument.symbol}
    row |= {"XpryDt": instrument.expiry, "FininstrmActlXpryDt": state.last_day(instrument)}
    if instrument.strike:
        strike = decimal_text(instrument.strike, price_scale(instrument.token))
        row |= {"FinInstrmTp": option, "StrkPric": strike, "OptnTp": instrument.kind}
    return row


def bhavcopy(state: State, instruments: list[Instrument], closes: Closes) -> Iterator[Row]:
    reported = state.reported_tokens()
    for instrument in instruments:
        board, scale = state.boards.get(instrument.token), price_scale(instrument.token)
        settlement = closes.price(instrument)
        traded = board if board is not None and board.trades and instrument.token in reported else None
        volume, turnover = (traded.volume, traded.turnover) if traded else (0, 0)
        points = {
            "OpnPric": traded.open if traded else 0,
            "HghPric": traded.high if traded else 0,
            "LwPric": traded.low if traded else 0,
            "LastPric": traded.last_price if traded else 0,
            "ClsPric": settlement,
            "PrvsClsgPric": instrument.previous_close,
            "SttlmPric": settlement,
            "TtlTrfVal": (turnover + volume * instrument.strike) * multiplier(instrument),
        }
        row = describe(state, instrument)
        row |= {"TtlTradgVol": volume, "TtlNbOfTxsExctd": traded.trades if traded else 0, "SsnId": "F1"}
        if instrument.venue not in CASH_VENUES and instrument.expiry is not None:
            interest = board.open_interest if board else instrument.open_interest
            row |= {"OpnIntrst": interest, "ChngInOpnIntrst": interest - instrument.open_interest}
            row["TtlTradgVol"] = volume // instrument.lot_size
            points["UndrlygPric"] = round(closes.spot(instrument.name) * scale)
            if state.expires_today(instrument):
                points["SttlmPric"] = closes.final(instrument)
        yield row | {column: decimal_text(value, scale) for column, value in points.items()}


def trades(state: State, venue: str, member: str) -> Iterator[Row]:
    described: dict[int, Row] = {}
    for fill in state.today.fills:
        order = state.today.by_id[fill.order_id]
        request = order.request
        if request.member != member or request.venue != venue:
            continue
        if request.token not in described:
            # A load may have replaced the instrument since it traded. The trade stands.
            instrument = state.instruments.get(request.token)
            if instrument is None or instrument.venue != venue:
                instrument = Instrument(request.token, venue, request.symbol, request.symbol, "EQ", venue, 1, 1)
            described[request.token] = describe(state, instrument) | {"Xchg": SEGMENTS[venue][0]}
        traded_at = _time(fill.traded_us)
        yield described[request.token] | {
            "ClrMmbId": member,
            "Brkr": member,
            "ClntTp": "C",
            "ClntId": request.client,
            "BuySellInd": "B" if request.side == Side.BUY else "S",
            "TradQty": fill.quantity,
            "Pric": decimal_text(fill.price, price_scale(request.token)),
            "UnqTradIdr": fill.trade_number,
            "RptdTxSts": "OR",
            "TradDtTm": traded_at,
            "UpdDt": traded_at,
            "OrdrRef": order.id,
            "OrdrDtTm": _time(order.entered_us),
            "InstgUsr": request.session,
            "BlckDealInd": "N",
            "SttlmCycl": 1,
        }


def _time(time_us: int) -> str:
    return timestamp_text(time_us).replace(" ", "T")
