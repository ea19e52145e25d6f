"""An end of day that runs after trading on the ex-date books what a punctual one would have."""

from datetime import date

import pytest
from django.db import transaction

from marketdata.candles.models import Candle
from marketdata.models import Instrument
from orders.model.records import Pledging
from reconciliation.models import Break
from risk.models import CorporateAction
from settlement import corporate
from tests.settlement.books import CALL, FUTURE, MONDAY, ON_BSE, SHARE, TUESDAY
from tests.settlement.test_actions import enter

# The action, then what a share of ₹1,500, 100 shares, a lot of 400 and the strike of 1,400 become.
ACTIONS = [
    (("split", "1:5"), 300, 500, 2000, "280"),
    (("split", "10:1"), 15_000, 10, 40, "14000"),
    (("bonus", "1:2"), 1000, 150, 600, "933.35"),
    (("dividend", "200"), 1300, 100, 400, "1200"),
]


def two_days(books, action, price, shares, lot, strike, *, is_late):
    enter(*action)
    books.write(books.fill(400, 1490, FUTURE), books.fill(-800, 110, CALL), books.fill(100, 1480, product="MTF"))
    books.trade(100, 1500, ON_BSE)
    books.adjust(Pledging(*SHARE, 20, 0))
    books.publish({CALL: 110})
    if is_late:
        corporate._relist(CorporateAction.objects.get())  # as the morning's instruments file does
    else:
        books.settle()
        corporate.finish_actions(MONDAY, None)

    books.begin(TUESDAY)
    call = ("NFO", f"INFY27JAN{strike}CE")
    books.tokens[call] = books.tokens[CALL]
    books.write(books.fill(-shares, price + 1), books.fill(-shares // 2, price + 2, product="MTF"))
    books.write(books.fill(-lot, price + 3, FUTURE), books.fill(lot, 20, call))
    books.adjust(Pledging(*SHARE, 3, 0))
    prices = dict.fromkeys(("open", "high", "low", "close"), price * 100) | {"volume": 10, "open_interest": 0}
    Candle.objects.create(instrument=Instrument.objects.get(exchange="NSE"), minutes=1, start_s=1_799_121_000, **prices)
    if is_late:
        books.settle(MONDAY)
        corporate.finish_actions(MONDAY, None)
    between = books.lots(), books.funds()
    books.close({SHARE: price, ON_BSE: price, FUTURE: price, call: 20})

    assert (books.lots(), Break.objects.count()) == ({"INFY": shares - shares // 2, call[1]: -lot}, 0)
    assert books.portfolio().assets.pledged == {SHARE: shares // 5 + 3}
    assert (sum(quantity for quantity, _ in books.shares()), Candle.objects.get().close) == (shares, price * 100)
    assert Instrument.objects.get(symbol=FUTURE[1]).lot_size == lot
    entries = [(kind.rstrip("0123456789"), rupees) for kind, rupees in books.entries()]
    return between, entries, books.shares(), books.funds(), [note.net_paise for note in books.notes()]


@pytest.mark.parametrize("terms", ACTIONS, ids=lambda terms: " ".join(terms[0]))
def test_a_late_end_of_day_books_the_same(books, terms):
    with transaction.atomic():
        punctual = two_days(books, *terms, is_late=False)
        transaction.set_rollback(True)
    books.begin(MONDAY)
    assert two_days(books, *terms, is_late=True) == punctual


def test_a_series_listed_after_the_action_was_entered_keeps_its_number_of_lots(books):
    Instrument.objects.filter(exchange="NFO").update(lot_size=175)
    enter("bonus", "1:3")
    future = Instrument.objects.filter(symbol=FUTURE[1])
    future.update(expiry=date(2027, 4, 27))
    books.trade(175, 1500, FUTURE)
    books.publish()
    books.begin(TUESDAY)
    future.update(lot_size=233)
    books.settle(MONDAY)
    assert books.lots() == {FUTURE[1]: 233}
