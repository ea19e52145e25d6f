"""FIX 4.4 as text: the tags and values that both ends use. `docs/fix.md` gives the rules of engagement.

Building a message as one string and reading it with one split costs a fifth of QuickFIX's field-by-field calls.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from functools import lru_cache

from common import money
from common.clock import SECOND_US

SOH = "\x01"
BEGIN_STRING = "FIX.4.4"

Fields = dict[str, str]


class Tag:
    ACCOUNT = "1"
    AVG_PX = "6"
    CL_ORD_ID = "11"
    CUM_QTY = "14"
    EXEC_ID = "17"
    SECURITY_ID_SOURCE = "22"
    IOI_ID = "23"
    LAST_PX = "31"
    LAST_QTY = "32"
    MSG_SEQ_NUM = "34"
    MSG_TYPE = "35"
    ORDER_ID = "37"
    ORDER_QTY = "38"
    ORD_STATUS = "39"
    ORD_TYPE = "40"
    ORIG_CL_ORD_ID = "41"
    POSS_DUP_FLAG = "43"
    PRICE = "44"
    REF_SEQ_NUM = "45"
    SECURITY_ID = "48"
    SENDER_COMP_ID = "49"
    SENDING_TIME = "52"
    SIDE = "54"
    SYMBOL = "55"
    TARGET_COMP_ID = "56"
    TEXT = "58"
    TIME_IN_FORCE = "59"
    TRANSACT_TIME = "60"
    TRADE_DATE = "75"
    POSS_RESEND = "97"
    STOP_PX = "99"
    CXL_REJ_REASON = "102"
    ORD_REJ_REASON = "103"
    MAX_FLOOR = "111"
    TEST_REQ_ID = "112"
    EXEC_TYPE = "150"
    LEAVES_QTY = "151"
    SECURITY_EXCHANGE = "207"
    SECURITY_STATUS_REQ_ID = "324"
    SECURITY_TRADING_STATUS = "326"
    TRAD_SES_REQ_ID = "335"
    TRADING_SESSION_ID = "336"
    TRAD_SES_STATUS = "340"
    TRAD_SES_START_TIME = "341"
    TRAD_SES_OPEN_TIME = "342"
    REF_MSG_TYPE = "372"
    COMPLIANCE_ID = "376"
    EXEC_RESTATEMENT_REASON = "378"
    BUSINESS_REJECT_REASON = "380"
    CXL_REJ_RESPONSE_TO = "434"
    SECONDARY_EXEC_ID = "527"
    USERNAME = "553"
    PASSWORD = "554"
    MASS_STATUS_REQ_ID = "584"
    MASS_STATUS_REQ_TYPE = "585"
    TRADING_SESSION_SUB_ID = "625"
    WORKING_INDICATOR = "636"
    ORD_STATUS_REQ_ID = "790"
    COPY_MSG_INDICATOR = "797"
    TOT_NUM_REPORTS = "911"
    LAST_RPT_REQUESTED = "912"
    USER_REQUEST_ID = "923"
    USER_REQUEST_TYPE = "924"
    USER_STATUS = "926"


class MsgType:
    HEARTBEAT = "0"
    TEST_REQUEST = "1"
    RESEND_REQUEST = "2"
    REJECT = "3"
    SEQUENCE_RESET = "4"
    LOGOUT = "5"
    EXECUTION_REPORT = "8"
    ORDER_CANCEL_REJECT = "9"
    LOGON = "A"
    NEW_ORDER = "D"
    CANCEL = "F"
    REPLACE = "G"
    ORDER_STATUS_REQUEST = "H"
    TRADING_SESSION_STATUS = "h"
    BUSINESS_REJECT = "j"
    MASS_STATUS_REQUEST = "AF"
    USER_REQUEST = "BE"
    USER_RESPONSE = "BF"
    SECURITY_STATUS_REQUEST = "e"
    SECURITY_STATUS = "f"
    TRADING_SESSION_STATUS_REQUEST = "g"


class ExecType:
    NEW = "0"
    CANCELED = "4"
    REPLACED = "5"
    REJECTED = "8"
    EXPIRED = "C"
    TRADE = "F"
    ORDER_STATUS = "I"
    RESTATED = "D"


class OrdStatus:
    NEW = "0"
    PARTIALLY_FILLED = "1"
    FILLED = "2"
    CANCELED = "4"
    REJECTED = "8"
    EXPIRED = "C"


class OrdType:
    MARKET = "1"
    LIMIT = "2"
    STOP = "3"
    STOP_LIMIT = "4"


class TimeInForce:
    DAY = "0"
    IOC = "3"


class OrdRejReason:
    UNKNOWN_SYMBOL = "1"
    EXCHANGE_CLOSED = "2"
    EXCEEDS_LIMIT = "3"
    DUPLICATE = "6"
    UNSUPPORTED = "11"
    INCORRECT_QUANTITY = "13"
    OTHER = "99"


class CxlRejReason:
    TOO_LATE = "0"
    UNKNOWN_ORDER = "1"
    DUPLICATE = "6"
    OTHER = "99"


class Side:
    BUY = "1"
    SELL = "2"


EXCHANGE_SYMBOL = "8"  # SecurityIDSource: SecurityID is the instrument token
UNKNOWN_ORDER = "5"  # OrdRejReason, in the answer to a status request
USER_STATUS_WANTED = "4"  # UserRequestType
LOGGED_IN, NOT_LOGGED_IN, USER_NOT_RECOGNISED = "1", "2", "3"  # UserStatus
NO_ORDER_ID = "NONE"


def encode(msg_type: str, fields: Mapping[str, object]) -> str:
    """Text for `quickfix.Message(text, False)`. The session adds its header, the length and the checksum."""
    text = _template(msg_type, *fields) % tuple(fields.values())
    if text.count(SOH) != len(fields) + 4:
        raise ValueError("A FIX value may not contain the field separator.")
    return text


@lru_cache(maxsize=256)
def _template(msg_type: str, *tags: str) -> str:
    body = "".join(f"{tag}=%s{SOH}" for tag in tags)
    return f"8={BEGIN_STRING}{SOH}9=0{SOH}35={msg_type}{SOH}{body}10=000{SOH}"


def decode(text: str) -> Fields:
    """The fields of a message that has no repeating group."""
    if text.count("=") == text.count(SOH):  # no value holds an equals sign, so one split will do
        parts = iter(text.replace("=", SOH).split(SOH))
        return dict(zip(parts, parts, strict=False))
    return {tag: value for tag, _, value in [field.partition("=") for field in text.split(SOH)[:-1]]}


def join(fields: Fields) -> str:
    """The text that `decode` read."""
    return SOH.join([*map("=".join, fields.items()), ""])


price_text = lru_cache(maxsize=16_384)(money.decimal_text)


@lru_cache(maxsize=16_384)
def parse_price(text: str, scale: int) -> int:
    """Raises ValueError unless the text is a whole number of points."""
    try:
        points = money.to_points(Decimal(text), scale) if len(text) < 32 and "e" not in text.lower() else None
    except (InvalidOperation, OverflowError):
        points = None
    if points is None:
        raise ValueError(f"{text!r} is not a price.")
    return points


def timestamp(time_us: int) -> str:
    second, fraction = divmod(time_us, SECOND_US)
    return f"{_second_text(second)}.{fraction // 1000:03}"


@lru_cache(maxsize=64)
def parse_timestamp(text: str) -> int:
    second, _, fraction = text.partition(".")
    return _parse_second(second) * SECOND_US + int(fraction[:6].ljust(6, "0"))


@lru_cache(maxsize=64)
def _second_text(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).strftime("%Y%m%d-%H:%M:%S")


@lru_cache(maxsize=64)
def _parse_second(text: str) -> int:
    return int(datetime.strptime(text, "%Y%m%d-%H:%M:%S").replace(tzinfo=UTC).timestamp())
