from datetime import date
from decimal import Decimal

import pytest

from console.blocks import url
from ledger.charges.selectors import plans_of
from ledger.models import BrokerageRate, Levy
from marketdata.dated import in_force
from risk.models import CorporateAction, Rule
from settlement.calendar import next_trading_day
from tests.console.pages.conftest import TODAY
from tests.console.support import do, step, submit

TOMORROW = date(2027, 1, 5)
GOLD = {"plan": "gold", "item": "options", "flat_rupees": "5"}


def test_a_new_plan_holds_from_its_date_and_not_before(approved, asker):
    approved("set-brokerage", since=TOMORROW, **GOLD)
    approved("set-plan", client="AB0001", plan="gold", since=TOMORROW)
    approved("set-brokerage", since=TOMORROW, **GOLD | {"flat_rupees": "7.50"})
    before, after = (plans_of(["AB0001"], day)["AB0001"] for day in (TODAY, TOMORROW))
    assert (before.name, after.name) == ("standard", "gold")
    assert "From 2027-01-05" in asker.get(url("rates")).text
    assert [row.flat_rupees for row in in_force(BrokerageRate, TOMORROW, plan="gold")] == [Decimal("7.50")]


def test_a_levy_changes_by_a_new_row(approved):
    count, stamp = Levy.objects.count(), {"name": "stamp", "segment": "delivery"}
    action = approved("set-levy", buy_percent="0.02", sell_percent="0", since=TOMORROW, **stamp)
    assert (action.old["Buy percent"], action.new["Buy percent"], Levy.objects.count()) == ("0.015", "0.02", count + 1)


@pytest.mark.parametrize("since", [TODAY, date(2026, 12, 1), date(9999, 12, 31)])
def test_the_past_is_never_rewritten(asker, since):
    assert "It must be" in submit(asker, "set-brokerage", since=since, **GOLD).text


def test_a_margin_rule_changes_once_for_the_open_day(approved, asker):
    approved("set-rule", name="intraday_floor", value="25", since=TODAY)
    assert [row.value for row in in_force(Rule, TODAY, name="intraday_floor")] == [25]
    assert "must be after" in submit(asker, "set-rule", name="intraday_floor", value="21", since=TODAY).text
    assert "at least 1" in submit(asker, "set-rule", name="spread_exposure_divisor", value="0", since=TOMORROW).text


def test_a_holiday_moves_the_next_day_and_can_be_undone(approved, asker):
    holiday = {"day": TOMORROW, "venues": ["NSE", "BSE"], "description": "An election"}
    approved("set-holiday", sessions="Shut", **holiday)
    assert next_trading_day(TODAY) == date(2027, 1, 6)
    assert "An election" in asker.get(url("holidays")).text
    approved("set-holiday", sessions="Open", **holiday)
    assert next_trading_day(TODAY) == TOMORROW
    assert "weekday after" in submit(asker, "set-holiday", sessions="Shut", **holiday | {"day": TODAY}).text


def test_a_corporate_action_is_entered_only_on_approval(asker, approver, approved):
    split = {"kind": "split", "exchange": "NSE", "symbol": "infy", "ex_date": TOMORROW, "new_shares": 5}
    action = do(asker, "corporate-action", **split)
    assert not CorporateAction.objects.exists()
    assert step(approver, action, "approve").outcome == "INFY has a split of 1 into 5, with ex-date 2027-01-05."
    assert "entered already" in submit(asker, "corporate-action", **split).text
    assert "Announced" in asker.get(url("corporate-actions")).text
    approved("call-off-action", number=CorporateAction.objects.get().pk)
    assert not CorporateAction.objects.exists()
