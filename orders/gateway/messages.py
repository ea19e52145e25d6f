"""Between the RMS's words and FIX."""

from datetime import date

from common.clock import ist_date
from common.venues import Phase, price_scale
from common.wire import fix
from common.wire.fix import ExecType, Fields, MsgType, OrdStatus, Tag
from orders.commands import Fill, Instruction, News, Report, Standing, VenueStatus, Verb
from orders.records import Validity
from risk.terms import Side

RECHECK = "recheck"  # as OrdStatusReqID, where a question otherwise has the number of its request
GENERIC_ALGO_ID = "99999"  # for an order that comes from no registered strategy

_MSG_TYPES = {
    Verb.NEW: MsgType.NEW_ORDER,
    Verb.REPLACE: MsgType.REPLACE,
    Verb.CANCEL: MsgType.CANCEL,
    Verb.ASK: MsgType.ORDER_STATUS_REQUEST,
    Verb.RECHECK: MsgType.ORDER_STATUS_REQUEST,
}
_SIDES = {Side.BUY: fix.Side.BUY, Side.SELL: fix.Side.SELL}
_OUR_SIDES = {theirs: ours for ours, theirs in _SIDES.items()}
_TIMES_IN_FORCE = {
    Validity.DAY: fix.TimeInForce.DAY,
    Validity.TTL: fix.TimeInForce.DAY,
    Validity.IOC: fix.TimeInForce.IOC,
}
_STANDINGS = {
    OrdStatus.NEW: Standing.LIVE,
    OrdStatus.PARTIALLY_FILLED: Standing.LIVE,
    OrdStatus.FILLED: Standing.FILLED,
    OrdStatus.CANCELED: Standing.CANCELLED,
    OrdStatus.EXPIRED: Standing.EXPIRED,
    OrdStatus.REJECTED: Standing.REJECTED,
}


def to_fix(instruction: Instruction) -> str:
    """Each request's ClOrdID is the order id and the request's number, so that a report needs no table to be read."""
    verb, order_id = instruction.verb, instruction.order_id
    fields: dict[str, object] = {
        Tag.CL_ORD_ID: order_id,
        Tag.ACCOUNT: instruction.client_id,
        Tag.SYMBOL: instruction.symbol,
        Tag.SECURITY_ID: instruction.token,
        Tag.SECURITY_ID_SOURCE: fix.EXCHANGE_SYMBOL,
        Tag.SECURITY_EXCHANGE: instruction.exchange,
        Tag.SIDE: _SIDES[instruction.side],
    }
    if verb in (Verb.ASK, Verb.RECHECK):
        fields[Tag.ORD_STATUS_REQ_ID] = instruction.request if verb is Verb.ASK else RECHECK
        return fix.encode(_MSG_TYPES[verb], fields)

    fields[Tag.ORDER_QTY] = instruction.quantity
    fields[Tag.TRANSACT_TIME] = fix.timestamp(instruction.at_us)
    fields[Tag.COMPLIANCE_ID] = instruction.algo_id or GENERIC_ALGO_ID
    if verb is not Verb.NEW:
        fields[Tag.CL_ORD_ID], fields[Tag.ORIG_CL_ORD_ID] = f"{order_id}-{instruction.request}", order_id
    if verb is not Verb.CANCEL:
        fields[Tag.ORD_TYPE] = fix.OrdType.LIMIT
        fields[Tag.PRICE] = fix.price_text(instruction.price, price_scale(instruction.token))
        fields[Tag.TIME_IN_FORCE] = _TIMES_IN_FORCE[instruction.validity]
        if instruction.trigger:
            fields[Tag.ORD_TYPE] = fix.OrdType.STOP_LIMIT
            fields[Tag.STOP_PX] = fix.price_text(instruction.trigger, price_scale(instruction.token))
        if instruction.auction_number:
            fields[Tag.IOI_ID] = instruction.auction_number
        if instruction.disclosed:
            fields[Tag.MAX_FLOOR] = instruction.disclosed
    return fix.encode(_MSG_TYPES[verb], fields)


def is_line_open(question: Instruction) -> str:
    fields = {Tag.USER_REQUEST_ID: f"{question.order_id}-{question.request}", Tag.USERNAME: question.request_line}
    return fix.encode(MsgType.USER_REQUEST, fields | {Tag.USER_REQUEST_TYPE: fix.USER_STATUS_WANTED})


def side(fields: Fields) -> Side:
    return _OUR_SIDES[fields[Tag.SIDE]]


def to_report(line: str, fields: Fields) -> Report:
    """Raises KeyError or ValueError if it is not a report on an order that we could have sent."""
    order_id, _, request = fields[Tag.CL_ORD_ID].partition("-")
    report = Report(
        News.UPDATE,
        line,
        fields[Tag.ACCOUNT],
        _number(order_id),
        _number(request or "0"),
        _STANDINGS[fields[Tag.ORD_STATUS]],
        text=_printable(fields[Tag.TEXT]) if Tag.TEXT in fields else "",
    )
    if fields[Tag.MSG_TYPE] == MsgType.ORDER_CANCEL_REJECT:
        report.news = News.REQUEST_REFUSED
        return report

    exec_type = fields[Tag.EXEC_TYPE]
    if exec_type == ExecType.ORDER_STATUS:
        question = fields.get(Tag.ORD_STATUS_REQ_ID, RECHECK)
        report.news, report.is_correction = News.STATUS, question == RECHECK
        report.question = None if report.is_correction else _number(question)
        if fields.get(Tag.ORD_REJ_REASON) == fix.UNKNOWN_ORDER:
            report.news = News.NO_SUCH_ORDER
            return report
    report.at_us = fix.parse_timestamp(fields[Tag.TRANSACT_TIME])
    if report.standing is Standing.REJECTED:
        return report

    scale = price_scale(int(fields[Tag.SECURITY_ID]))
    report.exchange_order_id = _printable(fields[Tag.ORDER_ID])
    report.quantity, report.filled = _number(fields[Tag.ORDER_QTY]), _number(fields[Tag.CUM_QTY])
    report.price = fix.parse_price(fields[Tag.PRICE], scale)
    if Tag.STOP_PX in fields:
        report.trigger = fix.parse_price(fields[Tag.STOP_PX], scale)
        report.is_working = fields.get(Tag.WORKING_INDICATOR) == "Y"
    if Tag.MAX_FLOOR in fields:
        report.disclosed = _number(fields[Tag.MAX_FLOOR])
    if exec_type == ExecType.TRADE:
        report.news = News.FILL
        report.fill = Fill(
            date.fromisoformat(fields[Tag.TRADE_DATE]),
            _printable(fields[Tag.SECONDARY_EXEC_ID]),
            _number(fields[Tag.LAST_QTY], least=1),
            fix.parse_price(fields[Tag.LAST_PX], scale),
        )
    return report


def to_venue_status(fields: Fields) -> tuple[int, VenueStatus]:
    """With the real time at which the exchange sent it."""
    sent_us = fix.parse_timestamp(fields[Tag.SENDING_TIME])
    market_us = fix.parse_timestamp(fields[Tag.TRAD_SES_START_TIME])
    trading_date = ist_date(fix.parse_timestamp(fields[Tag.TRAD_SES_OPEN_TIME]))
    phase = Phase(fields[Tag.TRADING_SESSION_SUB_ID])
    return sent_us, VenueStatus(fields[Tag.TRADING_SESSION_ID], phase, trading_date, market_us - sent_us)


def _printable(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def _number(text: str, least: int = 0) -> int:
    if not least <= (number := int(text)) < 2**63:
        raise ValueError(f"{text} is out of range.")
    return number
