from hypothesis import given
from hypothesis import strategies as st

from common.wire.feed import Quote
from ledger.balances import Balances, Holding
from risk import kite_format, prices
from risk.portfolio import Portfolio
from risk.terms import Product, Side
from tests.orders.desk import CALL, INFY, USDINR

QUOTES = {INFY.token: Quote(INFY.token, 0, previous_close=150_000, last_price=151_000)}
trades = st.lists(st.tuples(st.sampled_from(Side), st.integers(1, 50), st.integers(1, 200_000)), max_size=12)


def portfolio_after(product, *fills, contract=INFY):
    portfolio = Portfolio(Balances(10_000_000, [Holding("NSE", "INFY", INFY.token, "", 100, 14_000_000)]))
    for side, quantity, price in fills:
        portfolio.book(portfolio.position(contract, product), Side(side), quantity, price)
    return portfolio


def test_an_intraday_loss_counts_at_once_but_a_profit_waits_for_settlement():
    assert portfolio_after(Product.MIS, ("BUY", 10, 150_000)).available_paise == 10_000_000 - 300_000
    assert portfolio_after(Product.MIS, ("BUY", 10, 150_000), ("SELL", 10, 149_000)).available_paise == 9_990_000
    assert portfolio_after(Product.MIS, ("BUY", 10, 150_000), ("SELL", 10, 151_000)).available_paise == 10_000_000


def test_the_proceeds_of_holdings_can_be_used_the_same_day():
    portfolio = portfolio_after(Product.CNC, ("SELL", 30, 150_010))
    equity = kite_format.funds(portfolio)["equity"]
    assert (equity["net"], equity["utilised"]["holding_sales"]) == (145_003, 45_003)
    assert equity["net"] == equity["available"]["cash"] - equity["utilised"]["debits"]
    (holding,) = kite_format.holdings(portfolio, QUOTES)
    assert (holding["quantity"], holding["used_quantity"], holding["average_price"]) == (70, 30, 1400)
    assert (holding["pnl"], holding["day_change"]) == (70 * 110, 10)


def test_a_carried_position_shows_in_net_but_not_in_day():
    portfolio = portfolio_after(Product.CNC, ("BUY", 10, 140_000))
    portfolio.begin_day()
    assert kite_format.positions(portfolio, QUOTES)["day"] == []
    portfolio.book(portfolio.position(INFY, Product.CNC), Side.SELL, 4, 150_500)
    (net,), (day,) = kite_format.positions(portfolio, QUOTES).values()
    assert (net["quantity"], net["overnight_quantity"], net["average_price"]) == (6, 10, 1400)
    assert (net["pnl"], net["realised"], net["m2m"]) == (4 * 105 + 6 * 110, 4 * 105, 4 * 5 + 6 * 10)
    assert (day["quantity"], day["pnl"], day["realised"]) == (-4, -20, 0)


def test_a_position_with_no_price_claims_no_loss():
    (row,) = kite_format.positions(portfolio_after(Product.MIS, ("BUY", 10, 150_000)), {})["net"]
    assert (row["last_price"], row["pnl"], row["m2m"]) == (0, 0, 0)


def test_a_currency_position_is_valued_by_the_lot():
    portfolio = portfolio_after(Product.NRML, ("BUY", 2, 880_025), contract=USDINR)
    (row,) = kite_format.positions(portfolio, {USDINR.token: Quote(USDINR.token, 0, 880_000, 880_125)})["net"]
    assert (row["average_price"], row["buy_value"], row["last_price"], row["pnl"]) == (88.0025, 176_005, 88.0125, 20)


@given(trades, st.sampled_from(Product))
def test_cost_and_profit_account_for_every_paisa_traded(fills, product):
    position = portfolio_after(product, *fills).position(INFY, product)
    received = sum(quantity * price * (1 if side is Side.SELL else -1) for side, quantity, price in fills)
    assert position.realised - (position.cost if position.quantity > 0 else -position.cost) == received
    assert position.cost >= 0
    assert position.quantity or not position.cost


@given(trades, trades, st.sampled_from([INFY, CALL]))
def test_running_totals_equal_a_recomputation_and_a_released_hold_leaves_nothing(fills, orders, contract):
    portfolio = portfolio_after(Product.MIS, *fills, contract=contract)
    position, before = portfolio.position(contract, Product.MIS), portfolio.available_paise
    for side, quantity, price in orders:
        portfolio.hold(position, side, quantity, quantity * price)
        assert portfolio.available_paise <= before
    assert portfolio.available_paise == Portfolio(portfolio.balances, [position]).available_paise
    for side, quantity, price in orders:
        portfolio.hold(position, side, -quantity, -quantity * price)
    assert portfolio.available_paise == before


@given(trades, st.sampled_from([Product.CNC, Product.MIS]))
def test_orders_that_pass_the_check_never_overdraw(orders, product):
    portfolio = Portfolio(Balances(1_000_000, []))
    position = portfolio.position(INFY, product)
    for side, quantity, price in orders:
        if portfolio.objection_to_hold(position, side, quantity, quantity * price) is None:
            portfolio.hold(position, side, quantity, quantity * price)
    assert portfolio.available_paise >= 0
    assert product is Product.MIS or not position.selling


@given(st.integers(13_500, 16_500), st.integers(1, 10_000), st.sampled_from(Side))
def test_a_collar_is_on_a_tick_inside_the_band_and_the_protection(last_ticks, protection_bp, side):
    quote = Quote(INFY.token, 0, 150_000, last_ticks * 10, 135_000, 165_000)
    limit = prices.collar(INFY, side, quote, protection_bp)
    reach = (limit - quote.last_price) * (1 if side is Side.BUY else -1)
    assert limit % 10 == 0
    assert 135_000 <= limit <= 165_000
    assert 0 <= reach * 10_000 <= quote.last_price * protection_bp
