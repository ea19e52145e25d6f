"""The basic types that orders and risk share: side, product, access and rejection."""

from enum import StrEnum
from typing import Any

import msgspec

from common.money import PAISE_PER_RUPEE, rupees_text
from marketdata.venues import CASH_VENUES

Name = tuple[str, str]  # exchange and symbol


class Side(StrEnum):
    BUY = "BUY"
    SELL = "SELL"


class Product(StrEnum):
    CNC = "CNC"  # shares for delivery
    MIS = "MIS"  # intraday
    NRML = "NRML"  # derivatives carried overnight
    MTF = "MTF"  # shares for delivery, part paid for with the broker's money


# Looking a member up on its class is slow enough to show on the order path.
BUY = Side.BUY
CNC, MIS, MTF = Product.CNC, Product.MIS, Product.MTF


def products_on(exchange: str) -> tuple[Product, ...]:
    return _FOR_SHARES if exchange in CASH_VENUES else _FOR_DERIVATIVES


_FOR_SHARES, _FOR_DERIVATIVES = (CNC, MIS, MTF), (Product.NRML, MIS)


class Access(StrEnum):
    OPEN = "open"
    CLOSE_ONLY = "close-only"
    BANNED = "banned"


class RiskRejection(msgspec.Struct, frozen=True):
    """Why a check failed: a stable code, a sentence for the client, and the numbers in it."""

    code: str
    message: str
    numbers: dict[str, Any] | None = None


def over_limit_rejection(code: str, what: str, paise: int, limit_paise: int) -> RiskRejection:
    return RiskRejection(
        code,
        f"{what} would be {rupees_text(paise)}, and the limit is {rupees_text(limit_paise)}.",
        {"value": paise / PAISE_PER_RUPEE, "limit": limit_paise / PAISE_PER_RUPEE},
    )
