"""How much an account can spend. The RMS and the readers of its views work it out from the same figures."""

from collections.abc import Callable, Iterable
from datetime import date

import msgspec
from msgspec.structs import replace

from ledger.balances import Balances
from risk.margin.terms import MILLION
from risk.positions import Position
from risk.terms import CNC, Name, Product


class Assets(msgspec.Struct, array_like=True, gc=False):
    """What trading does not change."""

    balances: Balances
    withdrawals: dict[str, int] = {}  # paise by reference: asked for, and not yet in the ledger
    pledged: dict[Name, int] = {}
    collateral_paise: int = 0  # the pledged shares, less their haircuts
    collateral_share: int = 0  # the part of margin, per million, that collateral may pay
    unposted_paise: int = 0  # the part of the cash that is not in the ledger, because a break holds it back
    locked_paise: int = 0  # unsettled profits, and what is held against short deliveries
    unsettled_paise: int = 0  # can be traded with, but not withdrawn
    at_close: tuple[Position, ...] = ()  # today's positions, once the ledger has taken their trades
    revision: int = 0
    authorised: dict[str, int] = {}  # for sale at the depository, by ISIN
    authorised_on: date | None = None
    day: date | None = None  # the trading date


class Usage(msgspec.Struct, array_like=True, gc=False):
    """What open orders and unposted trades have taken, in paise."""

    blocked: int
    paid: int  # the part of `blocked` that is a price, not a margin: delivery and option premium
    realised: int
    charges: int
    span: int = 0  # these two are only for display
    premium: int = 0
    revision: int = 0  # of the assets that it goes with


def collateral_in_use(assets: Assets, usage: Usage) -> int:
    return min(assets.collateral_paise, (usage.blocked - usage.paid) * assets.collateral_share // MILLION)


def free_cash(assets: Assets, usage: Usage) -> int:
    """Before any open loss. A realised loss counts at once, but a profit cannot be used until it is settled."""
    free = assets.balances.cash_paise - assets.locked_paise - usage.blocked - usage.charges
    if usage.realised < 0:
        free += usage.realised
    if assets.withdrawals:
        free -= sum(assets.withdrawals.values())
    return free + collateral_in_use(assets, usage) if assets.collateral_paise else free


def free_margin(assets: Assets, usage: Usage, cash: int) -> int:
    """The most margin that so much free cash can carry, with collateral paying its share."""
    if cash < 0:
        return cash
    unused, share = assets.collateral_paise - collateral_in_use(assets, usage), assets.collateral_share
    return cash + (unused if share == MILLION else min(unused, cash * share // (MILLION - share)))


def open_profit(positions: Iterable[Position], last_price: Callable[[int], int]) -> int:
    """On the positions that are held on margin, with shares netted by ISIN. One with no price counts for nothing."""
    total = 0
    for position in _netted(positions):
        price = last_price(position.contract.token)
        value = position.quantity * price * position.point_paise
        # Most positions are today's, and this is on the order path.
        basis = position.basis() if position.marked or position.billed_parts else position.cost
        if value < 0:
            total += value + basis
        # A bought option is paid for, and can cost no more.
        elif value > basis or (price and not position.contract.strike):
            total += value - basis
    return total


def _netted(positions: Iterable[Position]) -> list[Position]:
    found = []
    shares: dict[tuple[str, Product], Position] = {}
    for position in positions:
        if position.quantity and position.product is not CNC and not (position.is_unpriced or position.awaits_action):
            if not position.isin:
                found.append(position)
            elif (twin := shares.setdefault((position.isin, position.product), position)) is not position:
                smaller, larger = sorted((twin, position), key=lambda each: (abs(each.quantity), each.contract.token))
                shares[position.isin, position.product] = both = replace(larger)
                both.carry(smaller.quantity, smaller.cost)
    found += shares.values()
    return found
