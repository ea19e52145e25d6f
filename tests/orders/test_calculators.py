"""The calculators approve what the RMS takes, and nothing else."""

from orders.api import calculators
from orders.model.commands import Pledge
from risk.vocabulary import Product, Side
from tests.rms.desk import (
    FUTURE,
    INFY,
    STOCK_FUTURE,
    Desk,
)
from tests.rms.test_plan_funds import send
from tests.rms.test_shortfalls import opened
from tests.rms.test_unknowns import verdict


def trial(desk, side, quantity, rupees, product, contract):
    terms, price = desk.terms[contract.exchange, contract.symbol], rupees * 100
    return calculators.TrialOrder(terms, Product(product), Side(side), quantity, price, price, None, 0, None, False)


def test_the_calculator_does_not_let_collateral_pay_for_a_delivery():
    desk = opened(Desk(cash=400_000, infy=400))
    desk.request(Pledge("NSE", "INFY", 400))
    asked = ("BUY", 400, 1500, "NRML", STOCK_FUTURE)
    needs = calculators._needs(desk.portfolio.copy(), desk.engine.state.prices, trial(desk, *asked))
    assert (needs.required <= needs.available) == (verdict(desk, *asked) == ""), needs


def test_the_basket_calculator_counts_only_on_what_an_order_waits_for():
    desk = opened(Desk(cash=0, infy=200))
    asked = [("SELL", 200, 1500, "CNC", INFY), ("SELL", 65, 25_000, "NRML", FUTURE)]
    trials = [trial(desk, *each) for each in asked]
    required = calculators._fill_in_steps(desk.portfolio.copy(), desk.engine.state.prices, trials)
    codes = [desk.order(each).code for each in send(desk, *(desk.ticket(*each) for each in asked))]
    assert (required <= 0) == (codes == ["", ""]), (required, codes)
