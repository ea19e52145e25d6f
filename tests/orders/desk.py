"""The RMS core with a hand-driven clock and exchange, and a stand-in for its tables."""

import itertools
from copy import copy
from datetime import date

from common.clock import SECOND_US
from common.venues import Phase
from common.wire.feed import Quote
from ledger.balances import Balances, Holding
from marketdata.contracts import Contract
from orders.commands import (
    Cancel,
    Done,
    Fill,
    LineStatus,
    Modify,
    News,
    Place,
    Pricing,
    Report,
    Request,
    Standing,
    VenueStatus,
)
from orders.numbering import PARTITIONS, id_before_first
from orders.records import Validity, Variety
from orders.rms.core.account import StoredAccount
from orders.rms.core.admission import Limits
from orders.rms.core.machine import Machine
from risk.terms import Product, Side

TODAY = date(2027, 1, 4)
CLIENT = "AB0001"
INFY = Contract(408065, "NSE", "INFY", "INFOSYS", "EQ", "NSE", 10, 1, 1, None, 0)
NIFTY = Contract(256265, "NSE", "NIFTY 50", "NIFTY 50", "EQ", "INDICES", 0, 0, 1, None, 0)
CALL = Contract(2562, "NFO", "NIFTY27JAN25000CE", "NIFTY", "CE", "NFO-OPT", 5, 65, 1, date(2027, 1, 25), 2_500_000)
USDINR = Contract(2563, "CDS", "USDINR27JANFUT", "USDINR", "FUT", "CDS-FUT", 25, 1, 1000, date(2027, 1, 27), 0)
CONTRACTS = {(contract.exchange, contract.symbol): contract for contract in (INFY, NIFTY, CALL, USDINR)}


def limit(rupees):
    return Pricing(limit=round(rupees * 10_000))


class Desk:
    def __init__(self, cash=100_000, infy=0, max_in_flight=200, **limits):
        self.balances = Balances(
            cash * 100, [Holding("NSE", "INFY", INFY.token, "", infy, infy * 140_000)] * bool(infy)
        )
        self.quotes = {INFY.token: Quote(INFY.token, 0, 150_000, 150_000, 135_000, 165_000)}
        self.max_in_flight = max_in_flight
        self.limits = Limits(**{"client_burst": 1000} | limits)
        self.now_us = 1_799_034_300 * SECOND_US
        self.day = None
        self.events, self.trades, self.keys, self.sent = [], [], [], []
        self._numbers = itertools.count(1)
        self.restart()
        self.venue(Phase.OPEN)

    def restart(self):
        """A new owner, knowing only what was committed."""
        orders = list({event.order_id: copy(event) for event in self.events}.values())
        last_ids = dict.fromkeys(range(PARTITIONS), max([id_before_first(TODAY), *(o.order_id for o in orders)]))
        self.machine = Machine(self.quotes.get, self.day, last_ids, self.limits)
        seq = self.events[-1].seq if self.events else 0
        self.machine.admit([StoredAccount(CLIENT, self.balances, seq, orders, self.trades, self.keys)], CONTRACTS)
        self.machine.books.contracts.update(CONTRACTS)
        self.line(True)

    def apply(self, command):
        answer = self.machine.apply(command, self.now_us)
        self.commit()
        return answer

    def commit(self):
        batch = self.machine.take_batch(self.now_us)
        self.day = batch.day or self.day
        for change in batch.changes.values():
            self.events += change.events
            self.trades += change.trades
        self.keys += batch.keys
        self.sent += batch.instructions

    def wait(self, seconds):
        self.now_us += round(seconds * SECOND_US)
        self.machine.tick(self.now_us)
        self.commit()

    def line(self, is_level, name="A", group=0, throttle_per_s=10_000):
        self.apply(LineStatus(name, ("NSE", "NFO", "CDS"), is_level, self.max_in_flight, throttle_per_s, group))

    def venue(self, phase, day=TODAY):
        self.apply(VenueStatus("NSE", phase, day, 0))

    def request(self, action, key=None):
        return self.apply(Request(CLIENT, 1, False, key or f"k{next(self._numbers)}", 60, self.now_us, action))

    def ticket(self, side="BUY", quantity=10, price=1500, product="CNC", contract=INFY, variety="regular"):
        pricing = price if isinstance(price, Pricing) else limit(price)
        return Place(
            contract.exchange,
            contract.symbol,
            Side(side),
            Product(product),
            Validity.DAY,
            quantity,
            pricing,
            "",
            Variety(variety),
        )

    def place(self, *args, **kwargs):
        outcome = self.request(self.ticket(*args, **kwargs))
        return outcome.order_id if isinstance(outcome, Done) else outcome

    def open(self, *args, **kwargs):
        order_id = self.place(*args, **kwargs)
        self.report(order_id)
        return order_id

    def trade(self, *args, **kwargs):
        order = self.order(self.open(*args, **kwargs))
        self.fill(order.order_id, order.quantity, order.price)

    def modify(self, order_id, quantity=None, price=None):
        return self.request(Modify(order_id, quantity, price and limit(price)))

    def cancel(self, order_id):
        return self.request(Cancel(order_id))

    def report(self, order_id, standing=Standing.LIVE, news=News.UPDATE, **fields):
        order = self.order(order_id)
        known = {"quantity": order.quantity, "price": order.price, "filled": order.exchange_filled}
        known |= {"request": order.exchange_request, "line": "A", "exchange_order_id": "77"}
        report = Report(news=news, client_id=CLIENT, order_id=order_id, standing=standing, **(known | fields))
        self.apply(report)
        return report

    def fill(self, order_id, quantity, points, **fields):
        fill = Fill(self.day.trading_date, str(next(self._numbers)), quantity, points)
        fields.setdefault("filled", self.order(order_id).filled_quantity + quantity)
        return self.report(order_id, news=News.FILL, fill=fill, **fields)

    def order(self, order_id):
        """As last committed."""
        return next(event for event in reversed(self.events) if event.order_id == order_id)

    def verbs(self):
        return [instruction.verb.name for instruction in self.sent]

    @property
    def portfolio(self):
        return self.machine.books.accounts[CLIENT].portfolio

    @property
    def available(self):
        return self.portfolio.available_paise / 100
