"""The ex-date begins, and the end of day before it has not run."""

from datetime import timedelta

import pytest

from common.clock import SECOND_US
from marketdata.candles.bars import Bar
from marketdata.loading import load_instruments
from marketdata.models import Instrument
from marketdata.venues import Phase
from orders.models import Partition
from risk.models import CorporateAction
from settlement import corporate
from settlement.models import SettlementPrice
from tests.marketdata.support import INFY, NIFTY, write_dump
from tests.triggers.support import against, alert_form, gtt_form
from tests.triggers.test_firing import DAY_US, TODAY, process, statuses  # noqa: F401 - a fixture
from triggers import replay, tasks
from triggers.models import Firing

pytestmark = pytest.mark.django_db(transaction=True)
# ruff: noqa: F811

EX_DATE = TODAY + timedelta(days=1)
SPLIT, BONUS = {"kind": "split", "new_shares": 5}, {"kind": "bonus", "new_shares": 2}
LARGE, SMALL = ({"kind": "dividend", "dividend_paise": paise} for paise in (300_00, 1_00))
ON_BSE, FUTURE, OTHER_FUTURE = 128053508, 2818, 3074
ROWS = [
    f"{ON_BSE},500209,INFY,INFOSYS,1500,,0,0.05,1,EQ,BSE,BSE",
    f"{FUTURE},11,INFY26JANFUT,INFY,1500,2026-01-27,0,0.05,400,FUT,NFO-FUT,NFO",
    f"{OTHER_FUTURE},12,INFYX26JANFUT,INFYX,1500,2026-01-27,0,0.05,400,FUT,NFO-FUT,NFO",
]
CONTRACT = {"exchange": "NFO", "product": "NRML", "quantity": 400}


@pytest.fixture(autouse=True)
def eve(desk, tmp_path):
    load_instruments(write_dump(tmp_path, ROWS), announce=False)
    Partition.objects.create(number=0, trading_date=TODAY, open_since=TODAY)


def go_ex(desk, terms, *, is_known_to_the_rms=True):
    CorporateAction.objects.create(exchange="NSE", symbol="INFY", since=EX_DATE, **terms)
    desk.now_us += DAY_US
    desk.show(301_00)
    if is_known_to_the_rms:
        Partition.objects.update(trading_date=EX_DATE)


def late_end_of_day(close=1500):
    SettlementPrice.objects.create(day=TODAY, exchange="NSE", symbol="INFY", price=close * 100)
    corporate.begin_actions(TODAY)
    corporate.finish_actions(TODAY, None)


@pytest.mark.parametrize("is_known_to_the_rms", [True, False])
@pytest.mark.parametrize("terms", [SPLIT, BONUS, LARGE])
def test_nothing_that_was_set_on_the_old_prices_fires(desk, process, terms, is_known_to_the_rms):
    desk.show(1400_00, NIFTY)
    on_nifty = {"lhs_exchange": "INDICES", "lhs_tradingsymbol": "NIFTY 50"}
    gtts = [desk.gtt(1300), desk.gtt(1300, 1600, exchange="BSE"), desk.gtt(1300, symbol="INFY26JANFUT", **CONTRACT)]
    alerts = [
        desk.alert("<", 1300),
        desk.alert(">", **on_nifty, **against("INFY")),
        desk.alert("<", 1300, {}, **on_nifty),
    ]
    unrelated = [desk.gtt(1300, symbol="INFYX26JANFUT", **CONTRACT), desk.alert("<", 1300, **on_nifty)]
    go_ex(desk, terms, is_known_to_the_rms=is_known_to_the_rms)
    for _ in range(2):
        for token in (INFY, ON_BSE, FUTURE, OTHER_FUTURE, NIFTY):
            process.trade(301, token=token)
        process.trade(302, token=NIFTY)
        process.read()
        process.wave()
        process.restart()
    assert statuses(desk, *gtts, *alerts, *unrelated) == ["active"] * 3 + ["enabled"] * 3 + ["triggered", "disabled"]
    assert (process.sent, Firing.objects.count()) == ([], 2)
    assert sorted(desk.told()) == ["ALERT_HELD"] * 3 + ["ALERT_TRIGGERED"] + ["GTT_HELD"] * 3
    assert "with ex-date 2026-01-02. It will not fire" in desk.get(gtts[0])["meta"]["reason"]
    late_end_of_day()
    assert statuses(desk, *gtts, *alerts) == ["cancelled"] * 3 + ["disabled"] * 3


def test_a_small_dividend_holds_nothing(desk, process):
    gtt = desk.gtt(1450)
    go_ex(desk, SMALL)
    tasks.keep_up()
    process.trade(1450)
    process.read()
    process.wave()
    assert (statuses(desk, gtt), len(process.sent), desk.told()) == (["triggered"], 1, ["GTT_TRIGGERED"])


def test_what_is_set_or_edited_on_the_ex_date_works_before_and_after_the_late_end_of_day(desk, process, monkeypatch):
    edited, alert, stale = desk.gtt(1300), desk.alert("<", 1300), desk.gtt(1300)
    go_ex(desk, SPLIT)
    tasks.keep_up()
    assert desk.told() == ["GTT_HELD", "ALERT_HELD", "GTT_HELD"]
    desk.data("PUT", edited, gtt_form(260, last_price=301, price=260))
    desk.data("PUT", alert, alert_form("<", 270))
    early, late = (desk.gtt(value, last_price=301, price=value) for value in (290, 280))
    minute_s = desk.now_us // SECOND_US + 60
    process.trade(290)
    process.read()
    process.wave()
    desk.now_us += 600 * SECOND_US
    late_end_of_day()
    assert statuses(desk, stale, early, late, edited, alert) == [
        "cancelled",
        "triggered",
        "active",
        "active",
        "enabled",
    ]
    monkeypatch.setattr(replay, "minute_bars", lambda *_: {INFY: [Bar(minute_s, *[290_00] * 4, 1, 0)]})
    assert replay.missed(EX_DATE) == []

    process.trade(260)
    process.read()
    process.wave()
    assert (statuses(desk, late, edited, alert), len(process.sent)) == (["triggered", "triggered", "disabled"], 3)


@pytest.mark.parametrize("days_before", [0, 1])
@pytest.mark.parametrize("is_first_seen_by_the_wave", [True, False])
def test_an_order_that_waits_is_not_sent(desk, process, days_before, is_first_seen_by_the_wave):
    gtt = desk.gtt(1450)
    desk.now_us += DAY_US * (1 - days_before)
    process.trade(1450)
    process.read()
    process.wave(Phase.HALTED)
    desk.now_us -= DAY_US * (1 - days_before)
    go_ex(desk, SPLIT)
    if not is_first_seen_by_the_wave:
        tasks.keep_up()
    for _ in range(2):
        process.wave()
        process.trade(301)
        process.read()
    assert (statuses(desk, gtt), process.sent, desk.told()) == (["active"], [], ["GTT_HELD"])


def test_a_trigger_that_the_broker_arms_again_is_still_on_the_old_prices(desk, process):
    gtt = desk.gtt(1450)
    process.trade(1450)
    process.read()
    Firing.objects.update(is_sent=True)  # and never answered
    go_ex(desk, SPLIT)
    process.wave()
    process.trade(301)
    process.read()
    process.wave()
    assert (statuses(desk, gtt), process.sent, desk.told()) == (["active"], [], ["GTT_LAPSED", "GTT_HELD"])


def test_a_dividend_that_proves_small_lets_its_triggers_go_on(desk, process):
    gtt = desk.gtt(1450)
    Instrument.objects.filter(symbol="INFY").update(last_price=0)
    go_ex(desk, SMALL)
    process.trade(1450)
    process.read()
    late_end_of_day()
    process.read()
    assert (statuses(desk, gtt), desk.told()) == (["active"], ["GTT_HELD", "GTT_RELEASED"])
    process.trade(1449)
    process.read()
    assert (statuses(desk, gtt), desk.get(gtt)["meta"]) == (["triggered"], {})
