from datetime import date

import msgspec

from ledger import services
from ledger.models import Book
from risk.carried import Carried
from risk.models import Carry
from risk.vocabulary import Product, Side
from settlement.figures import BilledTrade, Day, Rebasing, TradeOrigin
from settlement.models import Closing

TODAY = date(2026, 11, 16)
ISIN = "INE000A01011"


def quietly(done, total):
    assert done <= total


def _name(symbol):
    return ("NSE", symbol, ISIN) if symbol == "ACME" else ("NFO", symbol, "")


def trade(quantity, rupees, symbol="ACME", origin=TradeOrigin.MARKET, **others):
    """A sale, if the quantity is negative."""
    side, price = Side.BUY if quantity > 0 else Side.SELL, round(rupees * 100)
    kind, product = ("EQ", Product.CNC) if symbol == "ACME" else ("FUT", Product.NRML)
    made = BilledTrade(*_name(symbol), 257, kind, product, side, abs(quantity), price, abs(quantity) * price, origin)
    return msgspec.structs.replace(made, **others)


def rebasing(old, new, symbol="ACME", new_symbol=None, is_bonus=False, **others):
    return Rebasing(*_name(symbol), new_symbol or symbol, old, new, (old, new), is_bonus, **others)


def day(text, *happenings, charges=0, fees=0):
    trades, rebasings = ([each for each in happenings if type(each) is kind] for kind in (BilledTrade, Rebasing))
    return Day(date.fromisoformat(text), trades, rebasings, charges, fees)


def close(client_id, *days, is_posted=True):
    for each in days:
        figures = msgspec.json.encode(each).decode()
        Closing.objects.create(client_id=client_id, day=each.day, is_posted=is_posted, version=1, figures=figures)


def carry(client_id, closed=TODAY, **state):
    row = Carry(client_id=client_id)
    row.state = Carried(closed, **state)
    row.save()


def post(client_id, rupees, dated, narration="A contract note", against=Book.CLEARING):
    paise = round(rupees * 100)
    postings = [services.Posting(Book.CLIENT, paise, client_id), services.Posting(against, -paise)]
    services.post_all([services.DraftEntry(f"{client_id}:{dated}:{paise}", narration, dated, postings)])
