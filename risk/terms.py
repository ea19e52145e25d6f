"""The words of an order that risk needs too."""

from enum import StrEnum
from typing import Any

import msgspec


class Side(StrEnum):
    BUY = "BUY"
    SELL = "SELL"


class Product(StrEnum):
    CNC = "CNC"  # shares for delivery
    MIS = "MIS"  # intraday
    NRML = "NRML"  # derivatives carried overnight


class Objection(msgspec.Struct, frozen=True):
    """Why a check failed: a stable code, a sentence for the client, and the numbers in it."""

    code: str
    message: str
    numbers: dict[str, Any] | None = None
