"""Converts FIX messages to the engine's inputs. QuickFIX has already checked them against the dictionary."""

from functools import lru_cache

from marketdata.venues import price_scale
from orders.gateway import fix
from orders.gateway.fix import Fields, MsgType, OrdType, Side, Tag, TimeInForce
from sandbox.exchange.config import Session
from sandbox.exchange.core.inputs import Cancel, NewOrder, Replace
from sandbox.exchange.core.state import OrderTerms, Request

MAX_MESSAGE_CHARACTERS = 2048
MAX_NUMBER = 10**12

# These may hold separators, and so could pass themselves off as other fields.
_DATA_TAGS = frozenset(map(str, (89, 91, 96, 213, 349, 351, 353, 355, 357, 359, 361, 363, 365, 446, 619, 622)))
_PRICED = (OrdType.LIMIT, OrdType.STOP_LIMIT)
_STOPS = (OrdType.STOP, OrdType.STOP_LIMIT)


def unreadable(text: str, fields: Fields) -> str:
    """Why the exchange will not act on a message that the standard allows."""
    if len(text) > MAX_MESSAGE_CHARACTERS or not text.isascii():
        return f"A message must be ASCII, of {MAX_MESSAGE_CHARACTERS} characters at most."
    return "" if _DATA_TAGS.isdisjoint(fields) else "The exchange takes no encoded or raw data fields."


def header(text: str) -> Fields:
    """The fields up to SenderCompID, which QuickFIX puts ahead of anything that could hold a separator."""
    return fix.decode(text.partition(f"{fix.SOH}{Tag.SENDER_COMP_ID}=")[0] + fix.SOH)


def token(fields: Fields) -> int:
    """The instrument token that the message names, or 0, which no instrument has."""
    text = fields.get(Tag.SECURITY_ID, "")
    named = text.isdigit() and len(text) <= 10 and fields.get(Tag.SECURITY_ID_SOURCE) == fix.EXCHANGE_SYMBOL
    return int(text) if named else 0


def request(session: Session, fields: Fields) -> Request:
    get = fields.get
    return Request(
        session.comp_id,
        session.member,
        get(Tag.CL_ORD_ID, ""),
        get(Tag.ACCOUNT, ""),
        token(fields),
        get(Tag.SECURITY_EXCHANGE, ""),
        get(Tag.SYMBOL, ""),
        get(Tag.SIDE, ""),
    )


def order_input(session: Session, fields: Fields, refusal: str) -> NewOrder | Replace | Cancel:
    asked, msg_type = request(session, fields), fields[Tag.MSG_TYPE]
    if msg_type == MsgType.CANCEL:
        return Cancel(asked, fields[Tag.ORIG_CL_ORD_ID], refusal)
    try:
        terms = _terms(asked, fields)
    except ValueError as error:
        terms, refusal = OrderTerms(fields[Tag.ORD_TYPE], 0), refusal or str(error)
    if msg_type == MsgType.REPLACE:
        return Replace(asked, fields[Tag.ORIG_CL_ORD_ID], terms, refusal)
    return NewOrder(asked, terms, refusal)


def _terms(asked: Request, fields: Fields) -> OrderTerms:
    get, scale = fields.get, price_scale(asked.token)
    order_type, validity = fields[Tag.ORD_TYPE], get(Tag.TIME_IN_FORCE, TimeInForce.DAY)
    if not asked.client:
        raise ValueError("The order names no client.")
    if asked.side not in (Side.BUY, Side.SELL):
        raise ValueError("The side must be buy or sell.")
    if order_type != OrdType.MARKET and order_type not in _PRICED + _STOPS:
        raise ValueError("The order type must be market, limit, stop or stop limit.")
    if validity not in (TimeInForce.DAY, TimeInForce.IOC):
        raise ValueError("The validity must be day or immediate-or-cancel.")
    disclosed = get(Tag.MAX_FLOOR, "0")
    return OrderTerms(
        order_type,
        _number(get(Tag.ORDER_QTY, ""), 1, "quantity"),
        _number(get(Tag.PRICE, ""), scale, "price") if order_type in _PRICED else 0,
        _number(get(Tag.STOP_PX, ""), scale, "trigger price") if order_type in _STOPS else 0,
        0 if disclosed == "0" else _number(disclosed, 1, "disclosed quantity"),
        validity == TimeInForce.IOC,
        _number(fields[Tag.IOI_ID], 1, "auction's number") if Tag.IOI_ID in fields else 0,
    )


@lru_cache(maxsize=4096)
def _number(text: str, scale: int, name: str) -> int:
    try:
        number = fix.parse_price(text, scale)
    except ValueError:
        number = 0
    if not 0 < number <= MAX_NUMBER:
        kind = "whole number" if scale == 1 else "multiple of the tick size"
        raise ValueError(f"The {name} must be a positive {kind}, within the exchange's limits.")
    return number
