"""Funds, positions and holdings as Kite shows them. All sums are in paise until the last division."""

from collections.abc import Mapping
from typing import Any

from common.money import PAISE_PER_RUPEE
from common.wire.feed import Quote
from ledger.balances import Holding
from risk.margin import blocked_paise
from risk.portfolio import Portfolio
from risk.positions import Position
from risk.terms import Product


def _rupees(paise: int, per: int = 1) -> float:
    return paise / (PAISE_PER_RUPEE * per) if per else 0


def funds(portfolio: Portfolio) -> dict[str, dict[str, Any]]:
    """One pool of money serves every segment, and shows under `equity`."""
    delivery = sale_proceeds = margin = 0
    for position in portfolio.positions.values():
        if position.product is Product.CNC:
            proceeds = position.cost if position.quantity < 0 else 0
            delivery += blocked_paise(position) + proceeds
            sale_proceeds += proceeds
        else:
            margin += blocked_paise(position)
    cash, net = portfolio.balances.cash_paise, portfolio.available_paise
    return {
        "equity": _segment(True, cash, net, delivery, sale_proceeds, margin, portfolio.realised_paise),
        "commodity": _segment(False, 0, 0, 0, 0, 0, 0),
    }


def _segment(
    enabled: bool, cash: int, net: int, delivery: int, sale_proceeds: int, margin: int, realised: int
) -> dict[str, Any]:
    unused = ("m2m_unrealised", "option_premium", "payout", "span", "turnover", "liquid_collateral", "stock_collateral")
    return {
        "enabled": enabled,
        "net": _rupees(net),
        "available": {
            "cash": _rupees(cash),
            "opening_balance": _rupees(cash),
            "live_balance": _rupees(net),
            "adhoc_margin": 0,
            "collateral": 0,
            "intraday_payin": 0,
        },
        "utilised": {
            "debits": _rupees(cash - net),
            "exposure": _rupees(margin),
            "delivery": _rupees(delivery),
            "holding_sales": _rupees(sale_proceeds),
            "m2m_realised": _rupees(realised),
            **dict.fromkeys(unused, 0),
        },
    }


def positions(portfolio: Portfolio, quotes: Mapping[int, Quote]) -> dict[str, list[dict[str, Any]]]:
    net, day = [], []
    for _, position in sorted(portfolio.positions.items()):
        quote = quotes.get(position.contract.token)
        if position.bought or position.sold:
            day.append(_position(position, quote, 0, 0))
        if position.bought or position.sold or position.carried_quantity:
            net.append(_position(position, quote, position.carried_quantity, position.carried_cost))
    return {"net": net, "day": day}


def _position(position: Position, quote: Quote | None, carried: int, carried_cost: int) -> dict[str, Any]:
    contract, multiplier = position.contract, position.contract.multiplier
    last, close = (quote.last_price, quote.previous_close) if quote else (0, 0)
    last_value, close_value = last * position.point_paise, close * position.point_paise
    carried_long, carried_short = max(0, carried), max(0, -carried)

    bought, sold = position.bought + carried_long, position.sold + carried_short
    bought_value = position.bought_value + (carried_cost if carried_long else 0)
    sold_value = position.sold_value + (carried_cost if carried_short else 0)
    bought_m2m = position.bought_value + carried_long * close_value
    sold_m2m = position.sold_value + carried_short * close_value
    buy_price, sell_price = _rupees(bought_value, bought * multiplier), _rupees(sold_value, sold * multiplier)

    quantity = bought - sold
    if quantity == position.quantity:
        realised = position.realised - position.carried_realised
    else:
        realised = min(bought, sold) * (sold_value * bought - bought_value * sold) // (bought * sold or 1)
    # With no price, what is still open has no profit or loss that we know of.
    is_priced = quote is not None or not quantity
    pnl = sold_value - bought_value + quantity * last_value if is_priced else realised
    return {
        "tradingsymbol": contract.symbol,
        "exchange": contract.exchange,
        "instrument_token": contract.token,
        "product": position.product,
        "quantity": quantity,
        "overnight_quantity": carried,
        "multiplier": multiplier,
        "average_price": buy_price if quantity > 0 else sell_price if quantity else 0,
        "close_price": _rupees(close_value, multiplier),
        "last_price": _rupees(last_value, multiplier),
        "value": _rupees(sold_value - bought_value),
        "pnl": _rupees(pnl),
        "m2m": _rupees(sold_m2m - bought_m2m + quantity * last_value if quote else pnl),
        "realised": _rupees(realised),
        "unrealised": _rupees(pnl - realised),
        "buy_quantity": bought,
        "buy_price": buy_price,
        "buy_value": _rupees(bought_value),
        "buy_m2m": _rupees(bought_m2m),
        "sell_quantity": sold,
        "sell_price": sell_price,
        "sell_value": _rupees(sold_value),
        "sell_m2m": _rupees(sold_m2m),
        "day_buy_quantity": position.bought,
        "day_buy_price": _rupees(position.bought_value, position.bought * multiplier),
        "day_buy_value": _rupees(position.bought_value),
        "day_sell_quantity": position.sold,
        "day_sell_price": _rupees(position.sold_value, position.sold * multiplier),
        "day_sell_value": _rupees(position.sold_value),
    }


def holdings(portfolio: Portfolio, quotes: Mapping[int, Quote]) -> list[dict[str, Any]]:
    rows = []
    for holding in portfolio.balances.holdings:
        position = portfolio.positions.get((holding.exchange, holding.symbol, Product.CNC))
        rows.append(_holding(holding, max(0, -position.quantity) if position else 0, quotes.get(holding.token)))
    return rows


def _holding(holding: Holding, sold: int, quote: Quote | None) -> dict[str, Any]:
    last, close = (quote.last_price, quote.previous_close) if quote else (0, 0)
    quantity = holding.quantity - sold
    gain_on_all = last * holding.quantity - holding.cost_paise if quote else 0
    return {
        "tradingsymbol": holding.symbol,
        "exchange": holding.exchange,
        "instrument_token": holding.token,
        "isin": holding.isin,
        "product": Product.CNC,
        "price": 0,
        "quantity": quantity,
        "used_quantity": sold,
        "t1_quantity": 0,
        "realised_quantity": quantity,
        "opening_quantity": holding.quantity,
        "authorised_quantity": 0,
        "authorised_date": None,
        "authorisation": {},
        "short_quantity": 0,
        "collateral_quantity": 0,
        "collateral_type": "",
        "discrepancy": False,
        "average_price": _rupees(holding.cost_paise, holding.quantity),
        "last_price": _rupees(last),
        "close_price": _rupees(close),
        "pnl": _rupees(gain_on_all * quantity, holding.quantity),
        "day_change": _rupees(last - close),
        "day_change_percentage": (last - close) * 100 / close if close else 0,
        "mtf": {"quantity": 0, "used_quantity": 0, "average_price": 0, "value": 0, "initial_margin": 0},
    }
