"""Marks derivatives to market and expires them. An open position is carried as NRML, whatever its product was."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from risk.carried import Lot
from risk.positions import Position
from risk.vocabulary import Name, Product
from settlement.closing.market import PricedInstrument, SettlementMarket
from settlement.figures import BilledTrade, TradeOrigin


class Settled(NamedTuple):
    lots: list[Lot]
    marks_paise: int  # on the futures brought forward; today's trades are marked on the note
    expiries: list[BilledTrade]


def settle(lots: Iterable[Lot], trades: Iterable[BilledTrade], market: SettlementMarket) -> Settled:
    positions: dict[Name, Position] = {}

    def position(name: Name) -> Position:
        if name not in positions:
            positions[name] = Position(market.listed[name].contract, Product.NRML, market.listed[name].point_paise)
        return positions[name]

    marks_paise, carried, expiries = 0, [], []
    for lot in lots:
        listed = market.listed[lot.exchange, lot.symbol]
        if listed.is_shut:
            carried.append(replace(lot, is_rebased=False))
            continue
        position(listed.name).carry(lot.quantity, lot.cost_paise)
        if lot.mark:
            marks_paise += lot.quantity * (listed.settlement_price() - lot.mark) * listed.point_paise
    for trade in trades:
        position((trade.exchange, trade.symbol)).book(trade.side, trade.quantity, trade.price)

    for name, held in sorted(positions.items()):
        listed, contract = market.listed[name], held.contract
        if not held.quantity:
            continue
        if listed.is_expiring:
            expiries += _expire(listed, held.quantity, market)
        else:
            mark = listed.settlement_price() if contract.instrument_type == "FUT" else 0
            carried.append(Lot(*name, Product.NRML, held.quantity, held.cost, mark))
    return Settled(carried, marks_paise, expiries)


def _expire(listed: PricedInstrument, quantity: int, market: SettlementMarket) -> list[BilledTrade]:
    kind, strike, final = listed.contract.instrument_type, listed.contract.strike, listed.settlement_price()
    if kind == "FUT":
        closing, shares, price = listed.trade(TradeOrigin.EXPIRY, -quantity, final), quantity, final
    else:
        way = 1 if kind == "CE" else -1
        if (intrinsic := way * (final - strike)) <= 0:
            return [listed.trade(TradeOrigin.LAPSE, -quantity, 0)]
        closing = listed.trade(TradeOrigin.EXERCISE, -quantity, 0 if listed.delivers else intrinsic)
        shares, price = way * quantity, strike
    if listed.delivers is None:
        return [closing]
    return [closing, market.listed[listed.delivers].trade(TradeOrigin.DELIVERY, shares, price)]
