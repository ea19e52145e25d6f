"""Random orders, modifies, fills and cancels, against the from-scratch margin."""

import itertools
import random
from collections import Counter
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marketdata.contracts import Contract
from marketdata.span import Underlying
from risk.margin.account import Margins
from risk.margin.risk_parameters import EXPIRING_TIER, RiskParameters, SpanRisk
from risk.vocabulary import Product, Side
from tests.risk.oracle import derivatives_margin

BUY, SELL, NRML = Side.BUY, Side.SELL, Product.NRML
EXPIRIES = [date(2026, 11, day) for day in (9, 16, 23, 30)]
TIERS = [EXPIRING_TIER, 0, 0, 1]
SHARE = RiskParameters(
    Contract(1, "NSE", "A", "", "EQ", "NSE", 1, 1, 1, None, 0), "A", intraday_rate=275_500, sale_credit=10**6
)
seeds = st.integers(0, 2**32)


def market(rng):
    """Arbitrary arrays: the properties must not depend on their being sensible."""

    def amount(least=0):
        return rng.randint(least, 10**7)

    spreads = [(one, other, amount()) for one, other in itertools.combinations(EXPIRIES, 2)]
    rng.shuffle(spreads)
    underlying, listed = Underlying(amount(), rng.choice((0, 3 * amount())), tuple(spreads)), []
    for (expiry, tier), kind in itertools.product(zip(EXPIRIES, TIERS, strict=True), ("FUT", "CE", "PE")):
        value, delta = (0, 10**6) if kind == "FUT" else (amount(), rng.randint(-(10**6), 10**6))
        losses, extras = tuple(amount(-(10**7)) for _ in range(16)), [rng.choice((0, amount())) for _ in range(2)]
        contract = Contract(2, "NFO", f"{kind}{expiry}", "A", kind, "", 1, 1, 1, expiry, 0)
        listed.append(
            RiskParameters(
                contract, "A", risk=SpanRisk(underlying, losses, value, delta, tier, amount(), amount(), *extras)
            )
        )
    return rng.sample(listed, rng.randint(1, 8))


def signed(side, quantity):
    return quantity if side is BUY else -quantity


def trade(rng, listed, product, steps):
    """Yields the account, its positions and its open orders after each step, having checked the step."""
    margins, positions, orders = Margins(), Counter(), []
    for _ in range(steps):
        before, shown = margins.blocked_paise, margins.breakdown()
        action = rng.choice(("place", "place", "modify", "fill", "fill", "fill", "cancel")) if orders else "place"
        order = [rng.choice(listed), rng.choice((BUY, SELL)), 0, 0] if action == "place" else rng.choice(orders)
        terms, side, held, price = order
        if action in ("place", "modify"):
            quantity, price = held + rng.randint(not held, 20), max(price, rng.randint(1, 500))
            spare = rng.choice((-1, 3_000, 10**9))
            needed = margins.try_hold(terms, product, side, quantity, price, spare, tuple(order[2:]) if held else None)
            if needed is None:
                order[2:] = quantity, price
                orders += [] if held else [order]
                closing = sum(each[2] for each in orders if each[:2] == [terms, side])
                is_exit = closing <= -signed(side, positions[terms]) or (product, side) == (Product.CNC, SELL)
                assert margins.blocked_paise - before <= max(spare, 0) or is_exit
                assert margins.blocked_paise >= before, "an order is never a hedge"
            else:
                assert needed > spare
                assert (margins.blocked_paise, margins.breakdown()) == (before, shown)
        else:
            quantity = rng.choice((held, rng.randint(1, held)))
            margins.hold(terms, product, side, -quantity, price)
            if action == "fill":
                margins.book(terms, product, side, quantity, rng.choice((price, rng.randint(1, price))))
                positions[terms] += signed(side, quantity)
            order[2] -= quantity
            orders = [each for each in orders if each[2]]
            assert margins.blocked_paise <= before, "a fill or a cancel never needs more than was blocked"
        assert margins.blocked_paise == margins.breakdown().total == margins.repriced({}).blocked_paise
        assert margins.span_and_premium() == (margins.breakdown().span, margins.breakdown().option_premium)
        yield margins, positions, orders


@settings(max_examples=150)
@given(seeds)
def test_derivatives_block_the_worst_that_their_orders_can_do_and_are_exact_with_none(seed):
    rng = random.Random(seed)
    for margins, positions, orders in trade(rng, market(rng), NRML, 40):
        margin = margins.blocked_paise - margins.breakdown().option_premium
        outcome = positions.copy()
        for terms, side, held, _ in orders:
            outcome[terms] += signed(side, rng.choice((0, held, rng.randint(0, held))))
        assert derivatives_margin(outcome) <= margin
        assert orders or derivatives_margin(positions) == margin


@pytest.mark.parametrize("product", [Product.CNC, Product.MIS])
@settings(max_examples=150)
@given(seeds)
def test_shares_never_need_more_than_was_blocked(product, seed):
    for margins, positions, orders in trade(random.Random(seed), [SHARE], product, 40):
        leg = margins.leg(SHARE, product)
        assert leg.quantity == positions[SHARE]
        if not orders and product is Product.MIS:
            assert margins.blocked_paise == -(-leg.cost * 2755 // 10_000)
        elif not orders:
            assert margins.blocked_paise == margins.realised_paise + leg.bought_value - leg.sold_value


@settings(max_examples=300)
@given(seeds)
def test_with_no_money_a_closing_order_passes_just_when_it_leaves_no_more_to_pay(seed):
    rng, margins = random.Random(seed), Margins()
    positions = {terms: rng.choice((-1, 1)) * rng.randint(1, 20) for terms in market(rng)}
    for terms, quantity in positions.items():
        margins.carry(terms, NRML, quantity, 0)
    side, quantity = SELL if quantity > 0 else BUY, rng.randint(1, abs(quantity))
    after = positions | {terms: positions[terms] + signed(side, quantity)}
    passed = margins.try_hold(terms, NRML, side, quantity, 100, -1) is None
    assert passed == (derivatives_margin(after) <= derivatives_margin(positions))


def test_releasing_what_was_never_held_is_an_error():
    margins = Margins()
    margins.hold(SHARE, Product.MIS, BUY, 5, 100)
    with pytest.raises(ValueError, match="than is held at 101"):
        margins.hold(SHARE, Product.MIS, BUY, -5, 101)
