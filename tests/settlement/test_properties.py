"""Any week of trading, against sums that know nothing of notes, marks or products."""

import pytest
from django.db import transaction
from django.db.models.functions import Now
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ledger.models import Book
from reconciliation.models import Break
from settlement import selectors
from settlement.corporate import announce
from tests.settlement.books import CLIENT, FRIDAY, MONDAY, NAMES, OTHER, THURSDAY, WEDNESDAY

fills = st.tuples(
    st.sampled_from(NAMES),
    st.integers(-3, 3).filter(bool),
    st.integers(1400, 1600),
    st.sampled_from(["CNC", "MIS", "MTF"]),
)
days = st.tuples(st.lists(fills, max_size=4), st.integers(1300, 1700))
weeks = st.lists(days, min_size=4, max_size=4)
on_the_database = settings(max_examples=10, suppress_health_check=list(HealthCheck))


@pytest.fixture
def afresh(books):
    """Each example starts from the same rows."""
    books.open_account(OTHER)
    savepoint = transaction.savepoint()

    def start():
        transaction.savepoint_rollback(savepoint)
        books.begin(MONDAY)
        return books

    return start


def fill(books, terms, client=CLIENT):
    name, lots, rupees, product = terms
    if name[0] == "NFO":
        return books.fill(400 * lots, rupees if name[1].endswith("FUT") else rupees - 1390, name, client=client)
    return books.fill(47 * lots, rupees, name, product, client)


def shares_of(portfolio):
    carried, held = portfolio.carried, portfolio.assets.balances.holdings
    return sum(each.quantity for each in (*held, *carried.lots)) - sum(short.quantity for short in carried.shorts)


@on_the_database
@given(weeks)
def test_every_paisa_and_share_is_accounted_for(afresh, week):
    books, paid, held = afresh(), 0, dict.fromkeys(NAMES, 0)
    for traded, close in week:
        for terms in traded:
            books.write(trade := fill(books, terms))
            quantity = trade.quantity if trade.side == "BUY" else -trade.quantity
            paid, held[terms[0]] = paid + quantity * trade.price, held[terms[0]] + quantity
        books.close(dict.fromkeys(NAMES, close))

    on_nse, on_bse, future, call, put = held.values()
    calls, puts = call * (close > 1400), put * (close < 1600)
    paid += calls * 140_000 - puts * 160_000
    costs = sum(day.charges_paise + day.fees_paise for day in selectors.history(CLIENT, FRIDAY))
    assert round((books.cash() + books.house(Book.MTF)) * 100) == -paid - costs
    assert round(books.house(Book.CLEARING) * 100) == paid
    assert round((books.house(Book.INCOME) + books.house(Book.LEVIES)) * 100) == costs
    assert shares_of(books.portfolio()) == 100 + on_nse + on_bse + future + calls - puts


@on_the_database
@given(weeks, st.data())
def test_a_client_whose_trades_were_wrong_or_held_back_ends_as_one_whose_were_not(afresh, week, data):
    books, amendments = afresh(), []
    announce(exchange="NSE", symbol="INFY", ex_date=WEDNESDAY, kind="bonus", old_shares=2, new_shares=3)
    for traded, close in week:
        for terms in traded:
            if books.day >= WEDNESDAY and terms[0][1].endswith("E"):
                continue  # the options have new names
            books.write(fill(books, terms, OTHER))
            right, fault = fill(books, terms), data.draw(st.sampled_from(["none", "missed", "quantity", "extra"]))
            if fault == "quantity":
                books.write(replace(right, quantity=2 * right.quantity))
            elif fault != "missed":
                books.write(right)
            if fault == "extra":
                right = replace(fill(books, terms), quantity=0)
                books.write(replace(right, quantity=400))
            if fault != "none":
                amendments.append(right)
        if not Break.objects.exists() and data.draw(st.booleans()):
            books.doubt()
        books.close(dict.fromkeys([*NAMES, ("NFO", "INFY27JAN933.35CE"), ("NFO", "INFY27JAN1066.65PE")], close))
    for trade in data.draw(st.permutations(amendments)):
        books.amend(trade)
    Break.objects.update(closed_at=Now())
    books.settle(THURSDAY)

    ours, theirs = books.portfolio(), books.portfolio(OTHER)
    assert (books.cash(), books.shares(), books.funds()) == (books.cash(OTHER), books.shares(OTHER), books.funds(OTHER))
    assert replace(ours.carried, day=None, revision=0) == replace(theirs.carried, day=None, revision=0)
    assert [note.serial for note in books.notes()] == list(range(1, len(books.notes()) + 1))
