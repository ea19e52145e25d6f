"""The RMS core with a hand-driven clock and exchange, and a stand-in for its tables."""

import itertools
from copy import copy
from datetime import date

from msgspec.structs import replace

from common.clock import SECOND_US
from ledger.balances import Balances, Holding
from ledger.charges.rates import Brokerage, Levies, Plan, Segment, SideRates
from marketdata.contracts import Contract
from marketdata.feed.packets import Quote
from marketdata.health import FeedHealth
from marketdata.span import Underlying
from marketdata.venues import Phase
from orders.model.account import StoredAccount
from orders.model.commands import (
    AUTOMATIC,
    Cancel,
    Done,
    Fill,
    Modify,
    Place,
    Pricing,
    Report,
    ReportType,
    Request,
    RequestType,
    SessionStatus,
    VenueOrderStatus,
    VenueStatus,
)
from orders.model.numbering import PARTITIONS, id_before_first
from orders.model.records import Adjustment, LastPrice, Notice, Validity, Variety, Withdrawal
from orders.model.states import UNSENT
from risk.carried import Carried
from risk.limits import Profile, RiskLimits
from risk.margin.risk_parameters import MICROS_PER_PAISA, MILLION, Delivery, RiskParameters, SpanRisk, unrated
from risk.vocabulary import Product, Side
from rms.engine.admission import AdmissionLimits
from rms.engine.engine_state import EngineConfig
from rms.engine.order_engine import OrderEngine

TODAY = date(2027, 1, 4)
CLIENT = "AB0001"
INFY = Contract(408065, "NSE", "INFY", "INFOSYS", "EQ", "NSE", 10, 1, 1, None, 0)
NIFTY = Contract(256265, "NSE", "NIFTY 50", "NIFTY 50", "EQ", "INDICES", 0, 0, 1, None, 0)
CALL = Contract(2562, "NFO", "NIFTY27JAN25000CE", "NIFTY", "CE", "NFO-OPT", 5, 65, 1, date(2027, 1, 25), 2_500_000)
USDINR = Contract(2563, "CDS", "USDINR27JANFUT", "USDINR", "FUT", "CDS-FUT", 25, 1, 1000, date(2027, 1, 27), 0)
ON_BSE = Contract(128053508, "BSE", "INFY", "INFOSYS", "EQ", "BSE", 5, 1, 1, None, 0)
FUTURE = Contract(2818, "NFO", "NIFTY27JANFUT", "NIFTY", "FUT", "NFO-FUT", 10, 65, 1, date(2027, 1, 25), 0)
FAR_FUTURE = replace(FUTURE, token=3074, symbol="NIFTY27FEBFUT", expiry=date(2027, 2, 23))
FAR_CALL = replace(CALL, token=3330, symbol="NIFTY27JAN25100CE", strike=2_510_000)
PUT = replace(CALL, token=3586, symbol="NIFTY27JAN24900PE", instrument_type="PE", strike=2_490_000)
FAR_PUT = replace(PUT, token=3842, symbol="NIFTY27JAN24800PE", strike=2_480_000)
# These three expire today.
STOCK_FUTURE = Contract(4098, "NFO", "INFY27JANFUT", "INFY", "FUT", "NFO-FUT", 10, 400, 1, TODAY, 0)
STOCK_CALL = Contract(4354, "NFO", "INFY27JAN1520CE", "INFY", "CE", "NFO-OPT", 5, 400, 1, TODAY, 152_000)
STOCK_PUT = replace(STOCK_CALL, token=4610, symbol="INFY27JAN1520PE", instrument_type="PE")
RUPEES = {INFY: 1500, ON_BSE: 1500, FUTURE: 25_000, FAR_FUTURE: 25_000, USDINR: 9000, STOCK_FUTURE: 1500}
RUPEES |= dict.fromkeys((CALL, FAR_CALL, PUT, FAR_PUT), 100) | {STOCK_CALL: 10, STOCK_PUT: 25}
CONTRACTS = {(each.exchange, each.symbol): each for each in (NIFTY, *RUPEES)}
ISIN = "INE009A01021"
VENUES = ("NSE", "BSE", "NFO", "CDS")

# A tax of 0.1% for delivery and 0.01% otherwise, and ₹30 for a pledge. A desk pays them only if it is `charged`.
PLAN = Plan("test", dict.fromkeys(Segment, Brokerage(None, 0)) | {"pledge": Brokerage(None, 3000)})
FREE = Plan("free", {"pledge": Brokerage(None, 0)})


def _levies(segment, tax):
    return Levies(segment, *[SideRates(tax, 0, 0, 0, 0)] * 2)


def _share(contract):
    rates = {"intraday_rate": 200_000, "haircut": 125_000, "sale_credit": MILLION, "mtf_rate": 250_000}
    levies = {"carried_levies": _levies(Segment.DELIVERY, 10**6), "intraday_levies": _levies(Segment.INTRADAY, 10**5)}
    return RiskParameters(
        contract, ISIN, isin=ISIN, previous_close=150_000, collateral_share=500_000, **rates, **levies
    )


def _derivative(contract, worst_loss, value, exposure):
    """In rupees for each unit. It loses as much when the price falls as it gains when the price rises."""
    losses = tuple(
        worst_loss * MILLION * thirds // 3 for thirds in (0, 0, -1, -1, 1, 1, -2, -2, 2, 2, -3, -3, 3, 3, -2, 2)
    )
    risk = SpanRisk(Underlying(0, 0, ()), losses, value * MILLION, MILLION, 0, exposure * MILLION, 0, 0, 0)
    levies = _levies(Segment.FUTURES, 10**5)
    return RiskParameters(
        contract, contract.name, TODAY, risk, freeze_quantity=1800, carried_levies=levies, intraday_levies=levies
    )


def _expiring(contract, *figures):
    """A bought option in the money needs half of its strike."""
    delivery = Delivery(("NSE", "INFY"), INFY.token, ISIN, 0, contract.strike * MICROS_PER_PAISA // 2)
    return replace(_derivative(contract, *figures), delivery=delivery, freeze_quantity=0)


_RATED = [
    *(_derivative(each, 90, 100, 500) for each in (CALL, FAR_CALL)),
    *(_derivative(each, -90, 100, 500) for each in (PUT, FAR_PUT)),
    *(_derivative(each, 2400, 0, 500) for each in (FUTURE, FAR_FUTURE)),
    _derivative(USDINR, 1500, 0, 900),
    _expiring(STOCK_FUTURE, 240, 0, 60),
    _expiring(STOCK_CALL, 9, 10, 60),
    _expiring(STOCK_PUT, -24, 25, 60),
]
TERMS = {terms.name: terms for terms in (_share(INFY), _share(ON_BSE), unrated(NIFTY), *_RATED)}


def limit(rupees):
    return Pricing(limit=round(rupees * 10_000))


MARKET = Pricing(protection_bp=AUTOMATIC)


class Desk:
    def __init__(self, cash=100_000, infy=0, max_in_flight=200, charged=False, **limits):
        self.terms, self.profile = dict(TERMS), Profile(PLAN if charged else FREE)
        self.rows, self.posted = [], set()
        self.balances = Balances(
            cash * 100, [Holding("NSE", "INFY", INFY.token, ISIN, infy, infy * 140_000)] * bool(infy)
        )
        self.quotes = {each.token: Quote(each.token, 0, price * 100, price * 100) for each, price in RUPEES.items()}
        self.quotes[INFY.token] = Quote(INFY.token, 0, 150_000, 150_000, 135_000, 165_000)
        self.carried, self.actions, self.setup = Carried(), [], EngineConfig()
        self.max_in_flight = max_in_flight
        self.limits = AdmissionLimits(**{"client_burst": 1000} | limits)
        self.now_us = 1_799_034_300 * SECOND_US
        self.day = None
        self.events, self.trades, self.keys, self.sent = [], [], [], []
        self._numbers = itertools.count(1)
        self.restart()
        self.venue(Phase.OPEN)

    def restart(self):
        """A new owner, knowing only what was committed."""
        orders = self.events
        last_ids = dict.fromkeys(range(PARTITIONS), max([id_before_first(TODAY), *(o.order_id for o in orders)]))
        self.engine = OrderEngine(self.quotes.get, self.day, last_ids, self.limits, self.setup)
        self.engine.state.set_limits(self.profile.limits)
        remembered = {row.token: Quote(row.token, row.quoted_us, 0, row.price) for row in self.rows_of(LastPrice)}
        self.engine.state.prices.remembered = remembered
        self.engine.admit([self.stored()], self.terms)
        self.engine.state.contracts.update(CONTRACTS)
        self.line(True)

    def stored(self):
        orders = list({event.order_id: copy(event) for event in self.events}.values())
        seq, adjustments = self.events[-1].seq if self.events else 0, self.rows_of(Adjustment)
        blocked = {w.reference: w.amount_paise for w in self.rows_of(Withdrawal) if w.reference not in self.posted}
        rows = (orders, self.trades, self.keys, adjustments, blocked)
        return StoredAccount(
            CLIENT, self.balances, seq, *rows, self.profile, carried=self.carried, actions=self.actions
        )

    def rows_of(self, kind):
        return [row for row in self.rows if isinstance(row, kind)]

    def notices(self):
        return [notice.code for notice in self.rows_of(Notice)]

    def configure(self, contract=None, segments=None, **changes):
        """Changes a contract's terms, or with none the limits."""
        if contract:
            name = (contract.exchange, contract.symbol)
            self.terms[name] = replace(self.terms[name], **changes)
        else:
            self.profile = Profile(self.profile.plan, RiskLimits(**changes), segments or {})
        self.engine.reprice(self.terms, {"": self.profile, CLIENT: self.profile}, self.actions)
        self.commit()

    def post(self, paise, *withdrawals):
        self.balances = replace(self.balances, cash_paise=self.balances.cash_paise + paise)
        self.posted.update(withdrawals)
        self.engine.take_posting(CLIENT, self.balances, withdrawals)

    def move(self, rupees, contract=INFY):
        price = round(rupees * 100)
        self.quotes[contract.token] = Quote(contract.token, self.now_us, price, price, last_trade_us=1)
        self.engine.follow_prices([contract.token], FeedHealth(heard_us=self.now_us), self.now_us)
        self.wait(0.3)

    def apply(self, command):
        answer = self.engine.apply(command, self.now_us)
        self.commit()
        return answer

    def commit(self):
        batch = self.engine.take_batch(self.now_us)
        self.day = batch.day or self.day
        for change in batch.changes.values():
            self.events += change.events
            self.trades += change.trades
        self.keys += batch.keys
        self.rows += batch.rows
        self.sent += batch.instructions

    def wait(self, seconds):
        self.now_us += round(seconds * SECOND_US)
        self.engine.tick(self.now_us)
        self.commit()

    def line(self, is_synced, name="A", group=0, throttle_per_s=10_000):
        self.apply(SessionStatus(name, VENUES, is_synced, self.max_in_flight, throttle_per_s, group))

    def venue(self, phase, day=TODAY, name="NSE"):
        self.apply(VenueStatus(name, phase, day, 0))

    def request(self, action, key=None, app_id=1, **more):
        key = key or f"k{next(self._numbers)}"
        return self.apply(Request(CLIENT, app_id, False, key, 60, self.now_us, action, **more))

    def ticket(self, side="BUY", quantity=10, price=1500, product="CNC", contract=INFY, variety="regular", **more):
        if "trigger" in more:
            more["trigger"] = limit(more["trigger"]).limit
        pricing = price if isinstance(price, Pricing) else limit(price)
        return Place(
            contract.exchange,
            contract.symbol,
            Side(side),
            Product(product),
            Validity(more.pop("validity", "DAY")),
            quantity,
            pricing,
            more.pop("tag", ""),
            Variety(variety),
            **more,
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

    def modify(self, order_id, quantity=None, price=None, trigger=0, **more):
        pricing = price if isinstance(price, Pricing) else price and limit(price)
        return self.request(Modify(order_id, quantity, pricing, trigger=limit(trigger).limit, **more))

    def confirm(self, order_id, **fields):
        """The exchange accepts the order's latest placement or modify, as it was sent."""
        sent = next(
            each for each in reversed(self.sent) if each.order_id == order_id and each.verb <= RequestType.REPLACE
        )
        terms = {name: getattr(sent, name) for name in ("request", "quantity", "price", "trigger", "disclosed")}
        self.report(order_id, **terms | fields)
        return self.order(order_id)

    def children(self, order_id):
        return list({each.order_id: each for each in self.events if each.parent_id == order_id}.values())

    def cancel(self, order_id):
        return self.request(Cancel(order_id))

    def report(self, order_id, standing=VenueOrderStatus.LIVE, news=ReportType.UPDATE, **fields):
        order = self.order(order_id)
        known = {"quantity": order.quantity, "price": order.price, "filled": order.exchange_filled}
        known |= {"request": order.exchange_request, "line": "A", "exchange_order_id": "77"}
        known |= {"trigger": order.trigger, "disclosed": order.disclosed}
        report = Report(news=news, client_id=CLIENT, order_id=order_id, standing=standing, **(known | fields))
        self.apply(report)
        return report

    def fill(self, order_id, quantity, points, **fields):
        fill = Fill(self.day.trading_date, str(next(self._numbers)), quantity, points)
        fields.setdefault("filled", self.order(order_id).filled_quantity + quantity)
        return self.report(order_id, news=ReportType.FILL, fill=fill, **fields)

    def order(self, order_id):
        """As last committed."""
        return next(event for event in reversed(self.events) if event.order_id == order_id)

    def live(self):
        """The unfinished orders, oldest first."""
        return [each for each in {event.order_id: event for event in self.events}.values() if not each.is_finished]

    def at_exchange(self):
        return [(each.side, each.symbol, each.quantity) for each in self.live() if each.state not in UNSENT]

    def fill_all(self):
        """Whatever is at the exchange now, at the last price."""
        for order in [each for each in self.live() if each.state not in UNSENT]:
            self.fill(order.order_id, order.quantity - order.filled_quantity, self.quotes[order.token].last_price)

    def positions(self):
        return {key[1]: each.quantity for key, each in self.portfolio.positions.items() if each.quantity}

    def leave_free(self, rupees):
        self.post(round(rupees * 100) - self.valued.cash)

    def silence_feed(self, seconds):
        heard_us = self.now_us
        self.wait(seconds)
        self.engine.follow_prices((), FeedHealth(heard_us=heard_us, market_time_us=heard_us), self.now_us)

    @property
    def valued(self):
        return self.portfolio.value(self.engine.state.prices)

    def verbs(self):
        return [instruction.verb.name for instruction in self.sent]

    @property
    def portfolio(self):
        return self.engine.state.accounts[CLIENT].portfolio

    @property
    def available(self):
        return self.portfolio.available_paise / 100
