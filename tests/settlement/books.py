"""A broker's tables with no RMS: trades are written as it would write them, and days are settled on given prices."""

import itertools
from datetime import date, timedelta

import msgspec
from django.db import connection

from accounts.services import create_client
from backoffice import billing
from common.clock import midnight_us
from ledger.balances import OpeningHolding
from ledger.models import Balance, Book
from ledger.selectors import balances_of, statement
from ledger.services import Posting, post, post_opening_balances
from marketdata.feed.packets import Quote
from marketdata.models import Instrument
from orders import models, selectors
from orders.cache import reader
from orders.model.numbering import PARTITIONS, id_before_first
from orders.model.records import Trade
from reconciliation import corrections
from reconciliation.models import Break, Kind
from risk.last_prices import LastPrices
from risk.models import VarRate
from settlement.models import ContractNote, SettlementPrice

MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY = (date(2027, 1, 4) + timedelta(days=n) for n in range(5))
CLIENT, OTHER = "AB0001", "AB0002"
ISIN = "INE009A01021"
SHARE, ON_BSE, FUTURE, CALL, PUT = NAMES = [
    ("NSE", "INFY"),
    ("BSE", "INFY"),
    ("NFO", "INFY27JANFUT"),
    ("NFO", "INFY27JAN1400CE"),
    ("NFO", "INFY27JAN1600PE"),
]
INDEX_CALL = ("NFO", "NIFTY27JAN25000CE")
PRICES = {SHARE: 1500, ON_BSE: 1500, FUTURE: 1500, CALL: 1500, PUT: 1500, INDEX_CALL: 25_000}


def _instrument(name, token, underlying="INFY", strike=0, lot_size=400):
    kind = "EQ" if name[0] != "NFO" else name[1][-2:] if strike else "FUT"
    terms = {"isin": ISIN, "lot_size": 1} if kind == "EQ" else {"expiry": THURSDAY, "lot_size": lot_size}
    names = {"exchange": name[0], "symbol": name[1], "name": underlying, "instrument_type": kind, "segment": name[0]}
    return Instrument(token=token, tick=5, strike=strike * 100, last_price=150_000, **names, **terms)


class Books:
    def __init__(self):
        listed = [
            _instrument(SHARE, 408065),
            _instrument(ON_BSE, 128053508),
            _instrument(FUTURE, 258),
            _instrument(CALL, 514, strike=1400),
            _instrument(PUT, 770, strike=1600),
            _instrument(INDEX_CALL, 1026, "NIFTY", 25_000, 65),
        ]
        self.tokens = {(each.exchange, each.symbol): each.token for each in Instrument.objects.bulk_create(listed)}
        VarRate.objects.create(symbol="INFY", isin=ISIN, percent="12.5", since=MONDAY)
        models.Partition.objects.bulk_create(models.Partition(number=n) for n in range(PARTITIONS))
        self._numbers = itertools.count(1)
        self.open_account(CLIENT)
        self.begin(MONDAY)

    def open_account(self, client_id, shares=100):
        create_client(client_id=client_id, name="Demo Client 1", password=None)
        holdings = [OpeningHolding(*SHARE, shares, shares * 140_000)] if shares else []
        post_opening_balances(client_id=client_id, cash_paise=10**8, holdings=holdings, dated=MONDAY)

    def begin(self, day):
        self.day = day
        with connection.cursor() as cursor:
            cursor.execute("SELECT orders_make_day_tables(%s)", [day])
        models.Partition.objects.update(trading_date=day, open_since=day)

    def fill(self, quantity, rupees, name=SHARE, product=None, client=CLIENT, day=None, order=None):
        """Not yet written. A negative quantity is a sale."""
        day, number = day or self.day, next(self._numbers)
        product, side = product or ("NRML" if name[0] == "NFO" else "CNC"), "BUY" if quantity > 0 else "SELL"
        order_id, at_us = id_before_first(day) + (order or number), midnight_us(day)
        terms = [order_id, "77", name[1], product, abs(quantity), round(rupees * 100), at_us, at_us, number]
        return msgspec.convert([name[0], day, self.tokens[name], str(number), side, client, *terms], Trade)

    def write(self, *trades):
        models.Trade.objects.bulk_create(models.Trade(**msgspec.structs.asdict(trade)) for trade in trades)
        for client_id, seq in {trade.client_id: trade.seq for trade in trades}.items():
            models.AccountSequence(client_id, seq).save()

    def trade(self, *terms, **more):
        self.write(trade := self.fill(*terms, **more))
        return trade

    def adjust(self, change):
        seq = selectors.sequences([CLIENT]).get(CLIENT, 0)
        change = msgspec.to_builtins(change)
        models.Adjustment.objects.create(client_id=CLIENT, trading_date=self.day, seq=seq, change=change)

    def amend(self, trade, **changes):
        corrections.amend(msgspec.structs.replace(trade, **changes), reason="The trade file says so.")

    def doubt(self, client=CLIENT):
        return Break.objects.create(kind=Kind.MISSING_TRADE, subject=client, client_id=client, day=self.day)

    def publish(self, prices=None):
        SettlementPrice.objects.bulk_create(
            SettlementPrice(day=self.day, exchange=name[0], symbol=name[1], price=round(rupees * 100))
            for name, rupees in (PRICES | (prices or {})).items()
        )

    def settle(self, day=None, progress=lambda done, total: None):
        return billing.settle(day or self.day, progress)

    def close(self, prices=None):
        """And begins the next day."""
        self.publish(prices)
        self.settle()
        self.begin(self.day + timedelta(days=3 if self.day.weekday() == 4 else 1))

    def cash(self, client=CLIENT):
        """Rupees, above the opening ten lakh."""
        return (balances_of([client])[client].cash_paise - 10**8) / 100

    def shares(self, client=CLIENT):
        return [(each.quantity, each.cost_paise / 100) for each in balances_of([client])[client].holdings]

    def house(self, book):
        return sum(Balance.objects.filter(book=book, instrument=None).values_list("amount", flat=True)) / 100

    def entries(self, client=CLIENT):
        legs = statement(client, after=1, from_date=None, to_date=None, limit=100)
        return [(leg.entry.key.partition(":")[0], leg.amount / 100) for leg in legs]

    def notes(self):
        return list(ContractNote.objects.order_by("pk"))

    def portfolio(self, client=CLIENT):
        """As the RMS would load it."""
        return reader.rebuild(client)[1].portfolio

    def lots(self):
        return {lot.symbol: lot.quantity for lot in self.portfolio().carried.lots}

    def funds(self, client=CLIENT):
        """Available and withdrawable, in rupees above the opening ten lakh."""
        portfolio = self.portfolio(client)
        return tuple((n - 10**8) / 100 for n in (portfolio.available_paise, portfolio.spare_paise(all_at(0))))


def all_at(rupees, quoted_on=FRIDAY):
    """Every instrument has that price. At 0 none has any."""
    return LastPrices(lambda token: Quote(token, midnight_us(quoted_on), 0, rupees * 100))


def open_loss(portfolio, rupees, quoted_on=FRIDAY):
    return max(0, -portfolio.value(all_at(rupees, quoted_on)).open_profit) / 100


def debit(*, client_id, amount_paise, to, key, narration):
    postings = [Posting(Book.CLIENT, -amount_paise, client_id), Posting(to, amount_paise)]
    post(key=key, narration=narration, postings=postings)
