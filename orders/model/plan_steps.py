"""The order in which a plan's orders are sent."""

from enum import IntEnum

from marketdata.contracts import Contract, underlying_of
from risk.margin.terms import Terms
from risk.terms import BUY, Objection, Side


class Step(IntEnum):
    """In this order a short is bought back before its hedge is sold, and a hedge is bought before its short is sold."""

    BUY_OPTIONS = 0
    BUY_FUTURES = 1  # and any order in shares
    SELL_FUTURES = 2
    SELL_OPTIONS = 3


def step_for(contract: Contract, side: Side) -> Step:
    if contract.strike:
        return Step.BUY_OPTIONS if side is BUY else Step.SELL_OPTIONS
    return Step.SELL_FUTURES if contract.expiry and side is not BUY else Step.BUY_FUTURES


def family_of(terms: Terms) -> str:
    """The same for all the derivatives of one underlying on one venue, and for a share on either exchange."""
    contract = terms.contract
    return f"{contract.exchange}/{underlying_of(contract)}" if contract.expiry else terms.group


NOT_SENT = Objection("HEDGE_NOT_PLACED", "Not sent, because an order that had to go first did not fill.")
