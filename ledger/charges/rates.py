"""The rates that apply to one contract, and to one client. All are parts per billion."""

from enum import StrEnum

import msgspec

BILLION = 10**9


class Segment(StrEnum):
    DELIVERY = "delivery"
    INTRADAY = "intraday"
    FUTURES = "futures"
    OPTIONS = "options"
    CURRENCY_FUTURES = "currency_futures"
    CURRENCY_OPTIONS = "currency_options"
    COMMODITY_FUTURES = "commodity_futures"
    COMMODITY_OPTIONS = "commodity_options"
    EXERCISE = "exercise"  # of an option, on its intrinsic value
    PHYSICAL = "physical"  # delivery of a stock derivative


class Service(StrEnum):
    DP = "dp"  # for each share name, on each day that holdings of it are sold
    SQUARE_OFF = "square_off"
    PLEDGE = "pledge"
    NETTED_DELIVERY = "netted_delivery"  # a percentage, of stock derivatives whose deliveries cancel out
    DEBIT_INTEREST = "debit_interest"  # a percentage, for each night


class SideRates(msgspec.Struct, frozen=True, array_like=True, gc=False):
    tax: int  # STT or CTT
    exchange: int
    sebi: int
    stamp: int
    gst: int


class Levies(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What others than the broker charge."""

    segment: Segment
    buy: SideRates
    sell: SideRates


class Brokerage(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """For each executed order: the lower of the two, or the one that is given."""

    rate: int | None
    flat_paise: int | None


class Plan(msgspec.Struct, frozen=True, array_like=True):
    name: str
    brokerage: dict[str, Brokerage]  # by segment or service
    in_broker_state: bool = False  # decides between CGST with SGST, and IGST
