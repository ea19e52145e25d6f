"""Conversions, pledges and withdrawals, and all of them at random among orders, fills and restarts."""

from datetime import timedelta

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from marketdata.venues import Phase
from orders.model.account import Account
from orders.model.commands import Convert, Done, Pledge, VenueOrderStatus, Withdraw
from orders.model.records import Withdrawal
from orders.model.states import State
from risk.vocabulary import Product, Side, products_on
from tests.risk.oracle import derivatives_margin
from tests.rms.desk import CALL, FUTURE, INFY, ON_BSE, Desk


def convert(desk, side, quantity, old, new, contract=INFY, is_overnight=False, key=None):
    terms = (Side(side), is_overnight, quantity, Product(old), Product(new))
    return desk.request(Convert(contract.exchange, contract.symbol, *terms), key)


def pledge(desk, quantity):
    return desk.request(Pledge("NSE", "INFY", quantity))


def withdraw(desk, rupees, key=None):
    return desk.request(Withdraw(round(rupees * 100), 1), key)


def test_a_conversion_needs_the_difference_in_margin_and_happens_once():
    desk = Desk(cash=10_000)
    desk.trade("BUY", 10, 1500, "MIS")
    assert convert(desk, "BUY", 6, "MIS", "CNC").message == "Insufficient funds: needs ₹7,200, available ₹7,000."
    for _ in range(2):
        assert convert(desk, "BUY", 5, "MIS", "CNC", key="tap") == Done(0)
        assert desk.available == 1000
        desk.restart()
    assert [(p.product, p.quantity, p.bought) for p in desk.portfolio.positions.values()] == [
        ("MIS", 5, 5),
        ("CNC", 5, 5),
    ]


def test_what_an_open_order_would_close_cannot_be_converted_nor_a_short_without_holdings():
    desk = Desk(infy=3)
    desk.trade("SELL", 10, 1500, "MIS")
    desk.open("BUY", 4, 1400, "MIS")
    assert convert(desk, "SELL", 7, "MIS", "CNC").numbers == {"required": 7, "available": 6}
    assert convert(desk, "BUY", 1, "MIS", "CNC").code == "INSUFFICIENT_POSITION"
    assert convert(desk, "SELL", 4, "MIS", "CNC").code == "INSUFFICIENT_HOLDINGS"
    assert convert(desk, "SELL", 3, "MIS", "NRML").code == "INVALID_FIELD"
    assert convert(desk, "SELL", 3, "MIS", "CNC") == Done(0)


def test_pledged_shares_pay_half_of_a_margin_and_nothing_of_a_purchase():
    desk = Desk(cash=15_000, infy=100)
    pledge(desk, 80)
    assert desk.portfolio.assets.collateral_paise == 105_000_00
    assert desk.order(desk.place("SELL", 21)).code == "INSUFFICIENT_HOLDINGS"
    assert desk.order(desk.place("BUY", 11)).code == "INSUFFICIENT_FUNDS"
    assert desk.order(desk.place("BUY", 101, 1500, "MIS")).message.endswith("needs ₹30,300, available ₹30,000.")
    desk.trade("BUY", 100, 1500, "MIS")
    assert desk.available == 0
    assert pledge(desk, -69).code == "INSUFFICIENT_FUNDS"
    assert pledge(desk, -68) == Done(0)


def test_only_settled_unsold_shares_can_be_pledged_and_it_costs_a_fee():
    desk = Desk(infy=100, charged=True)
    pledge(desk, 10)
    assert desk.available == 100_000 - 30
    desk.open("SELL", 30, 1500, "CNC", ON_BSE)
    assert pledge(desk, 61).numbers == {"required": 61, "available": 60}
    assert pledge(desk, -11).code == "INSUFFICIENT_HOLDINGS"


def test_a_withdrawal_is_of_settled_money_and_its_block_gives_way_to_the_posting():
    desk = Desk(cash=10_000, infy=100)
    desk.trade("SELL", 10, 1500)
    assert withdraw(desk, 10_000.01).message == "Insufficient settled funds: needs ₹10,000.01, withdrawable ₹10,000."
    assert withdraw(desk, 6000, key="tap") == withdraw(desk, 6000, key="tap")
    desk.restart()
    assert (withdraw(desk, 6000).code, desk.available) == ("INSUFFICIENT_FUNDS", 19_000)
    desk.post(-600_000, desk.rows_of(Withdrawal)[0].reference)
    assert desk.available == 19_000


PRICES = {INFY: 1500, ON_BSE: 1500, CALL: 100, FUTURE: 25_000}
contracts, picks, counts = st.sampled_from(list(PRICES)), st.integers(0, 99), st.integers(1, 30)


class Trading(RuleBasedStateMachine):
    """Every order is at one price, so that no loss can explain a shortfall."""

    def __init__(self):
        super().__init__()
        self.desk = Desk(cash=300_000, infy=40, charged=True)
        self.paid_in = 300_000_00
        self.undelivered = 0  # shares that were sold short for a day, and are to be bought in

    def _open_order(self, pick):
        orders = [order for order in self.desk.stored().orders if order.state in (State.OPEN, State.MODIFY_PENDING)]
        return orders[pick % len(orders)] if orders else None

    def _spend(self, action, *, is_exit=False):
        """Only an exit, for its charges and its margin while it is open, may take an account below nothing."""
        before = self.desk.available
        outcome = action()
        assert is_exit or self.desk.available >= min(0, before)
        return outcome

    @rule(contract=contracts, side=st.sampled_from(Side), pick=picks, count=counts, fills=st.booleans())
    def place(self, contract, side, pick, count, fills):
        desk, products = self.desk, products_on(contract.exchange)
        product, quantity = products[pick % len(products)], count * 5 if contract.lot_size == 1 else 65
        is_exit = quantity <= desk.portfolio.closable(desk.terms[contract.exchange, contract.symbol], product, side)
        order_id = self._spend(lambda: desk.place(side, quantity, PRICES[contract], product, contract), is_exit=is_exit)
        if desk.order(order_id).state is State.SENT:
            desk.report(order_id)
            if fills:
                desk.fill(order_id, quantity, desk.order(order_id).price)

    @rule(pick=picks, count=counts)
    def fill(self, pick, count):
        if order := self._open_order(pick):
            quantity = min(count if order.exchange != "NFO" else 65, order.quantity - order.filled_quantity)
            self.desk.fill(order.order_id, quantity, order.price)

    @rule(pick=picks, count=counts, is_confirmed=st.booleans())
    def modify(self, pick, count, is_confirmed):
        if (order := self._open_order(pick)) is None:
            return
        desk, quantity = self.desk, count * (65 if order.exchange == "NFO" else 1)
        closable = desk.portfolio.closable(desk.terms[order.exchange, order.symbol], order.product, order.side)
        is_exit = quantity - order.quantity <= closable
        if (
            isinstance(self._spend(lambda: desk.modify(order.order_id, quantity), is_exit=is_exit), Done)
            and is_confirmed
        ):
            desk.report(order.order_id, request=order.request + 1, quantity=quantity)

    @rule(pick=picks)
    def cancel(self, pick):
        if order := self._open_order(pick):
            self._spend(lambda: self.desk.report(order.order_id, VenueOrderStatus.CANCELLED))

    @rule(pick=picks, count=counts, is_overnight=st.booleans())
    def convert(self, pick, count, is_overnight):
        if held := [position for position in self.desk.portfolio.positions.values() if position.quantity]:
            position = held[pick % len(held)]
            contract, side = position.contract, "BUY" if position.quantity > 0 else "SELL"
            others = [product for product in products_on(contract.exchange) if product is not position.product]
            terms = (count if contract.lot_size == 1 else 65, position.product, others[count % len(others)], contract)
            self._spend(lambda: convert(self.desk, side, *terms, is_overnight))

    @rule(count=counts, way=st.sampled_from([1, -1]))
    def pledge(self, count, way):
        self._spend(lambda: pledge(self.desk, count * way), is_exit=way > 0)

    @rule(count=counts)
    def pay_in(self, count):
        self._pay_in(count * 1000_00)

    @rule(count=counts)
    def withdraw(self, count):
        self._spend(lambda: withdraw(self.desk, count * 10_000))

    @rule()
    def pay_out(self):
        before, blocked = self.desk.available, dict(self.desk.portfolio.assets.withdrawals)
        self.desk.post(-sum(blocked.values()), *blocked)
        assert self.desk.available == before

    @rule(contract=st.sampled_from([CALL, FUTURE]), is_new_day=st.booleans())
    def upset(self, contract, is_new_day):
        self.desk.configure(contract, previous_close=self.desk.now_us + len(self.desk.events))
        if is_new_day:
            self._begin_day()

    def _begin_day(self):
        """Intraday shares that are left open become a delivery. The client pays in what that takes."""
        desk, left, own = self.desk, self._shares(Product.MIS), self._shares(Product.CNC) + self.undelivered
        missing = max(0, -left - (40 + own - sum(desk.portfolio.assets.pledged.values())))
        for order in desk.live() if left < 0 else ():
            if (order.product, order.side) == (Product.CNC, Side.SELL):  # the delivery takes the shares on offer
                desk.report(order.order_id, VenueOrderStatus.CANCELLED)
        # A missing share is bought in at 120% of its price, and 0.5% is allowed for the charges on each share.
        due = missing * 1800_00 + abs(left) * 7_50
        # The proceeds of the unsettled shares that were sold today become free.
        freed = desk.portfolio.margins.leg(desk.terms["NSE", "INFY"], Product.CNC).withheld.quantity * 1500_00
        delivery, paid = desk.valued.delivery, self._paid_for_shares() - freed

        desk.venue(Phase.OPEN, desk.day.trading_date + timedelta(days=1))
        self.undelivered += missing
        assert (self._shares(Product.MIS), self._shares(Product.CNC) + self.undelivered) == (0, own + left + missing)
        assert desk.valued.delivery == delivery + due
        assert self._paid_for_shares() == paid + (left + missing) * 1500_00 + due

        # An order that would have closed those shares now opens a position, and needs margin.
        closing = (each for each in desk.live() if each.product is Product.MIS and each.exchange != "NFO")
        opening = min(abs(left), sum(each.held_quantity for each in closing if (each.side is Side.SELL) == (left > 0)))
        self._pay_in(max(0, left) * 1500_00 + due + opening * 300_00)

    def _shares(self, product):
        return sum(
            each.quantity for each in self.desk.portfolio.positions.values() if each.isin and each.product is product
        )

    def _paid_for_shares(self):
        return self.desk.valued.usage.paid - self.desk.portfolio.usage_in_detail().premium

    def _pay_in(self, paise):
        self.paid_in += paise
        self.desk.post(paise)

    @invariant()
    def memory_equals_a_rebuild_from_the_rows(self):
        desk, kept = self.desk, self.desk.portfolio
        rebuilt = Account(desk.stored(), desk.terms, desk.day.trading_date).portfolio
        assert (kept.usage_in_detail(), kept.assets) == (rebuilt.usage_in_detail(), rebuilt.assets)
        assert kept.positions == rebuilt.positions
        assert kept.margins.blocked_paise == kept.margins.repriced({}).breakdown().total
        legs = [leg for leg in kept.margins.legs() if leg.product is not Product.CNC]
        assert kept.margins.exposure_paise == sum(leg.exposure_paise() for leg in legs)

    @invariant()
    def nothing_is_spent_twice(self):
        """Judged from the rows alone: were every purchase to fill, cash would still pay for it and all margins."""
        desk, stored = self.desk, self.desk.stored()
        withdrawn = sum(row.amount_paise for row in desk.rows_of(Withdrawal))
        assert withdrawn <= self.paid_in
        shares, units = dict.fromkeys(Product, 0), {product: {} for product in Product}
        for (exchange, symbol, product), position in desk.portfolio.positions.items():
            if exchange == "NFO":
                units[product][desk.terms[exchange, symbol]] = position.quantity
            else:
                shares[product] += position.quantity
        shares[Product.CNC] += self.undelivered  # they took no holdings, and their proceeds cannot be used
        offered = dict.fromkeys(Product, 0)
        for order in stored.orders:
            if order.exchange != "NFO" and order.side is Side.SELL:
                offered[order.product] += order.held_quantity
        assert offered[Product.CNC] + sum(desk.portfolio.assets.pledged.values()) <= 40 + shares[Product.CNC]
        assert offered[Product.MTF] <= shares[Product.MTF]

        bids = sum(o.held_quantity for o in stored.orders if (o.product, o.side) == (Product.CNC, Side.BUY))
        paid = (shares[Product.CNC] + bids) * 1500_00 + self.undelivered * 1800_00
        paid += sum(max(0, held.get(desk.terms["NFO", CALL.symbol], 0)) * 100_00 for held in units.values())
        margin = abs(shares[Product.MIS]) * 300_00 + shares[Product.MTF] * 375_00
        margin += sum(map(derivatives_margin, units.values()))
        assert paid + margin - min(margin // 2, desk.portfolio.assets.collateral_paise) + withdrawn <= self.paid_in


TestTrading = Trading.TestCase
TestTrading.settings = settings(max_examples=120, stateful_step_count=60)


@pytest.mark.parametrize(("side", "quantity", "undelivered"), [("BUY", 50, 0), ("SELL", 40, 0), ("SELL", 50, 10)])
def test_a_new_day_delivers_the_intraday_shares_that_were_left_open(side, quantity, undelivered):
    """The random runs reach a short delivery only now and then."""
    trading = Trading()
    trading.desk.trade(side, quantity, 1500, "MIS")
    trading.upset(CALL, is_new_day=True)
    trading.memory_equals_a_rebuild_from_the_rows()
    trading.nothing_is_spent_twice()
    assert trading.undelivered == undelivered


def test_a_pledge_needs_the_cash_for_its_fee_unless_it_lessens_a_shortfall():
    desk = Desk(cash=10_000, infy=100, charged=True)
    desk.leave_free(0)
    assert desk.request(Pledge("NSE", "INFY", 1)).code == "INSUFFICIENT_FUNDS"
    desk.leave_free(5000)
    desk.trade("BUY", 10, 1500, "MIS")
    desk.leave_free(-500)
    assert isinstance(desk.request(Pledge("NSE", "INFY", 1)), Done)
    assert desk.available > 0
