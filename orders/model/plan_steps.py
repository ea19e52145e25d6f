"""The sequence in which a plan's orders are sent."""

from enum import IntEnum

from marketdata.contracts import Contract, underlying_of
from risk.margin.risk_parameters import RiskParameters
from risk.vocabulary import BUY, RiskRejection, Side


class Step(IntEnum):
    """A plan's steps. A short is bought back before its hedge is sold, and a hedge bought before its short is sold."""

    BUY_OPTIONS = 0
    BUY_FUTURES = 1  # and any order in shares
    SELL_FUTURES = 2
    SELL_OPTIONS = 3


def step_for(contract: Contract, side: Side) -> Step:
    if contract.strike:
        return Step.BUY_OPTIONS if side is BUY else Step.SELL_OPTIONS
    return Step.SELL_FUTURES if contract.expiry and side is not BUY else Step.BUY_FUTURES


def family_of(params: RiskParameters) -> str:
    """Returns a key shared by one underlying's derivatives on one venue, or by a share on both exchanges."""
    contract = params.contract
    return f"{contract.exchange}/{underlying_of(contract)}" if contract.expiry else params.group


NOT_SENT = RiskRejection("HEDGE_NOT_PLACED", "Not sent, because an order that had to go first did not fill.")
