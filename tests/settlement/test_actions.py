from datetime import date

import pytest
from django.core.management import CommandError, call_command

from marketdata.candles.models import Candle
from marketdata.candles.services import forget_since
from marketdata.corporate_actions import Rebase
from marketdata.models import Instrument
from notifications.models import Notification
from orders import selectors
from orders.model.records import Pledging
from risk.models import RiskArray, SpanUnderlying
from settlement import corporate
from tests.settlement.books import CALL, FUTURE, MONDAY, SHARE, THURSDAY, TUESDAY, WEDNESDAY, open_loss


def enter(kind, terms, ex_date=TUESDAY, share="NSE:INFY"):
    return call_command("corporate_action", kind, share, terms, str(ex_date))


def test_a_bonus_adjusts_holdings_pledges_and_contracts_and_pays_for_the_fraction(books):
    enter("bonus", "1:2")
    books.write(books.fill(1, 1500), books.fill(400, 1490, FUTURE), books.fill(-400, 110, CALL))
    books.adjust(Pledging(*SHARE, 40, 0))
    collateral = books.portfolio().assets.collateral_paise
    prices = dict.fromkeys(("open", "high", "low", "close"), 150_000) | {"volume": 10, "open_interest": 0}
    Candle.objects.create(instrument=Instrument.objects.get(exchange="BSE"), minutes=1, start_s=0, **prices)
    books.publish({CALL: 120})
    for _ in range(2):
        books.settle()
        corporate.finish_actions(MONDAY, None)
    assert (books.shares(), books.entries()[-1][1]) == ([(151, 141_500)], 500)
    assert books.lots() == {"INFY27JAN933.35CE": -600, FUTURE[1]: 600}
    portfolio = books.portfolio()
    assert (portfolio.assets.pledged, portfolio.assets.collateral_paise) == ({SHARE: 60}, collateral)
    assert open_loss(portfolio, 1) == 600 * 80  # the calls at their adjusted close, since no SPAN file values them
    listed = Instrument.objects.filter(is_listed=True, name="INFY", exchange="NFO").order_by("token")
    assert list(listed.values_list("symbol", "lot_size", "token")) == [
        (FUTURE[1], 600, 258),
        ("INFY27JAN933.35CE", 600, 514),
        ("INFY27JAN1066.65PE", 600, 770),
    ]
    assert Candle.objects.values_list("close", "volume").get() == (100_000, 15)
    (told,) = Notification.objects.all()
    assert "Your 101 shares become 151" in told.body
    books.begin(TUESDAY)
    books.close({FUTURE: 1001})
    assert books.entries()[-1] == ("marks", 600)


@pytest.mark.parametrize(("rupees", "call", "marks"), [("30", "INFY27JAN1370CE", 0), ("29.9", CALL[1], -12_000)])
def test_only_a_dividend_of_two_percent_moves_contracts(books, rupees, call, marks):
    enter("dividend", rupees)
    books.write(books.fill(400, 1500, FUTURE), books.fill(400, 110, CALL))
    books.close()
    cash = books.cash()
    books.close({FUTURE: 1470})
    assert (books.lots(), books.cash() - cash) == ({call: 400, FUTURE[1]: 400}, marks)
    assert books.shares() == [(100, 140_000)]
    assert f"₹{float(rupees) * 100:,.0f} on your 100 shares" in Notification.objects.get().body


@pytest.mark.parametrize(("rupees", "close", "low"), [("30", 147_000, 980), ("29.9", 150_000, 1000)])
def test_only_such_a_dividend_comes_off_the_previous_close_and_the_candles(books, rupees, close, low):
    enter("dividend", rupees)
    prices = dict.fromkeys(("open", "high", "close"), 150_000) | {"low": 1000, "volume": 1000, "open_interest": 0}
    Candle.objects.create(instrument=Instrument.objects.get(exchange="BSE"), minutes=1, start_s=0, **prices)
    books.publish()
    for _ in range(2):
        books.settle()
        corporate.finish_actions(MONDAY, None)
    assert Candle.objects.values_list("close", "low", "volume").get() == (close, low, 1000)
    assert selectors.parameters_of({SHARE}, MONDAY)[SHARE].previous_close == close
    forget_since(MONDAY)
    assert Candle.objects.values_list("close", "low", "volume").get() == (150_000, 1000, 1000)


def test_a_split_that_has_yet_to_be_applied_leaves_only_the_true_loss(books):
    enter("split", "1:2")
    books.trade(400, 1500, FUTURE)
    books.publish()
    books.begin(TUESDAY)
    assert open_loss(books.portfolio(), 740) == 8000
    books.settle(MONDAY)
    assert open_loss(books.portfolio(), 740) == 8000


def test_terms_cover_the_new_name_of_an_option_whose_old_name_another_has_taken(books):
    """A reader that has kept them may next meet an account that held the second option."""
    second = Instrument.objects.get(symbol=CALL[1])
    second.pk, second.token, second.symbol, second.strike = None, 9986, "INFY27JAN1360CE", 136_000
    second.save()
    enter("dividend", "40")
    assert {symbol for _, symbol in selectors.parameters_of({CALL}, TUESDAY)} == {
        f"INFY27JAN{strike}CE" for strike in (1400, 1360, 1320)
    }


@pytest.mark.parametrize("is_made_up", [False, True])
@pytest.mark.parametrize("action", [("split", "1:5"), ("split", "2:1"), ("dividend", "40"), ("dividend", "5")])
def test_adjusted_contracts_need_the_same_margin_until_their_own_rates_come(books, settings, action, is_made_up):
    if is_made_up:
        settings.VENUE = "tests.venues.WithMadeUpRates"
    else:
        named = {"exchange": "NSE", "underlying": "INFY", "since": MONDAY}
        SpanUnderlying.objects.create(price=1500, short_minimum=5, **named)
        for kind, strike, price in (("FUT", 0, 1500), ("CE", 1400, 110)):
            figures = {"price": price, "delta": 1, "value_factor": 1, "losses": [price // 10, -price // 10] * 8}
            RiskArray.objects.create(expiry=THURSDAY, kind=kind, strike=strike, **figures, **named)
    enter(*action)
    books.write(books.fill(-400, 1500, FUTURE), books.fill(-400, 110, CALL))
    before = books.portfolio().margins.blocked_paise
    books.publish()
    books.settle()
    assert books.portfolio().margins.blocked_paise == pytest.approx(before, rel=0.03)


def test_a_mistyped_action_can_be_called_off_until_it_is_applied(books):
    enter("split", "1:50")
    assert "a split of 1 into 50" in call_command("call_off_action", "BSE:INFY", str(TUESDAY))
    enter("split", "1:5")
    books.publish()
    books.settle()
    for ex_date, cause in ((TUESDAY, "has taken effect"), (WEDNESDAY, "has no action")):
        with pytest.raises(CommandError, match=cause):
            call_command("call_off_action", "NSE:INFY", str(ex_date))
    assert books.shares() == [(500, 140_000)]


def test_an_action_entered_before_another_was_applied_starts_from_the_adjusted_lot(books):
    enter("split", "1:5"), enter("dividend", "40", WEDNESDAY)
    books.trade(400, 1500, FUTURE)
    books.close()
    books.close({FUTURE: 300, SHARE: 300})
    assert (books.lots(), Instrument.objects.get(symbol=FUTURE[1]).lot_size) == ({FUTURE[1]: 2000}, 2000)


def test_a_trade_booked_late_is_split_too(books):
    enter("split", "1:5")
    books.close()
    books.close()
    books.amend(books.fill(10, 1500, day=MONDAY))
    assert books.shares() == [(550, 155_000)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("split", "1:1"), "must change"),
        (("split", "0:2"), "must change"),
        (("bonus", "1/2"), "not a ratio"),
        (("dividend", "1500"), "below the share's price"),
        (("dividend", "NaN"), "must be rupees"),
        (("split", "1:2", MONDAY), "is past"),
        (("split", "1:2", date(2027, 1, 26)), "is shut"),
        (("split", "1:2", date.max), "within a year"),
        (("split", "1:2", TUESDAY, "NFO:INFY27JANFUT"), "not a listed share"),
        (("split", "1:3", WEDNESDAY, "BSE:INFY"), "there is one"),
    ],
)
def test_a_bad_action_is_refused(books, arguments, cause):
    assert enter("split", "1:2", WEDNESDAY) == enter("split", "1:2", WEDNESDAY)
    with pytest.raises(CommandError, match=cause):
        enter(*arguments)


def test_an_option_is_renamed_whatever_digits_come_before_its_strike():
    assert Rebase(1, 2).symbol("IDEA2710512.5PE", 1250, 5) == "IDEA271056.25PE"
    assert Rebase(10, 1).symbol("INFY27JAN100CE", 10_000, 5) == "INFY27JAN1000CE"
