"""The watcher and the dispatcher on a real Postgres. The tape, and the RMS's answers, are the test's."""

import asyncio
import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from common.clock import SECOND_US, ist_date
from common.db import aio
from marketdata.candles.bars import Bar
from marketdata.tape import pages
from marketdata.tape.models import Page
from marketdata.venues import Phase
from orders import services
from orders.client import OutcomeUnknownError
from orders.model.commands import Refused, RmsStatus
from orders.model.numbering import PARTITIONS
from orders.models import Partition
from tests.marketdata.support import INFY, NIFTY, NOON_US
from tests.triggers.support import against, alert_form, gtt_form
from triggers import replay
from triggers.dispatch import Dispatcher
from triggers.models import Firing, Progress
from triggers.repository import TriggerRepository
from triggers.server import TriggerEvaluator

pytestmark = pytest.mark.django_db(transaction=True)

TODAY = ist_date(NOON_US)
DAY_US = 86_400 * SECOND_US


class Process:
    def __init__(self, desk, runner, connection):
        self.desk, self.run, self.store = desk, runner.run, TriggerRepository(connection)
        self.sent, self.answers = [], []
        self.restart()

    def restart(self):
        self.watcher = self.run(TriggerEvaluator.load(self.store))

    def trade(self, *rupees, token=INFY):
        prints = [(self.desk.now_us + n, price * 100, True) for n, price in enumerate(rupees, 1)]
        Page.objects.create(moves=pages.pack({token: prints}))
        self.desk.now_us += SECOND_US

    def read(self):
        self.run(self.watcher.process_new_pages())

    def wave(self, phase=Phase.OPEN, queued=0, conditions=()):
        now_us = self.desk.now_us
        situation = RmsStatus(now_us, ist_date(now_us), {"NSE": phase}, {"NSE"}, None, [0, 0, queued, 0, 0], 0, 0)
        situation.conditions = dict.fromkeys(conditions, "")
        self.run(Dispatcher(self.store).send_wave(dict.fromkeys(range(PARTITIONS), situation)))

    async def send(self, request):
        self.sent.append(request)
        answer = self.answers.pop(0) if self.answers else Refused("OFF_TICK", "No.")
        if isinstance(answer, Exception):
            raise answer
        return answer


@pytest.fixture
def process(desk, monkeypatch):
    with asyncio.Runner() as runner:
        connection = runner.run(aio.connect("test"))
        process = Process(desk, runner, connection)
        monkeypatch.setattr(services, "send", process.send)
        yield process
        runner.run(connection.close())


def statuses(desk, *paths):
    return [desk.get(path)["status"] for path in paths]


def test_only_prices_after_its_latest_edit_fire_a_trigger_and_only_once(desk, process, monkeypatch):
    early, edited, deleted = desk.gtt(1450, 1550), desk.gtt(1450), desk.gtt(1450)
    process.trade(1560, 1440, 1500)
    late = desk.gtt(1450)
    fire = process.store.fire

    async def lose_a_race(*arguments):
        await aio.in_thread(desk.data, "PUT", edited, gtt_form(1445))
        await aio.in_thread(desk.data, "DELETE", deleted)
        await fire(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(process.store, "fire", lose_a_race)
        process.read()
    Progress.objects.all().delete()
    process.restart()
    process.read()
    assert statuses(desk, early, edited, deleted, late) == ["triggered", "active", "deleted", "active"]
    lower, upper = desk.get(early)["orders"]
    assert (lower["result"], upper["result"]["triggered_at"], upper["result"]["quantity"]) == (None, 1560, 2)
    process.trade(1445)
    process.read()
    assert (statuses(desk, edited, deleted, late), Firing.objects.count()) == (["triggered", "deleted", "triggered"], 3)


def test_each_operator_and_two_instruments_across_a_restart(desk, process):
    desk.show(160_000, NIFTY)
    alerts = [desk.alert(*each) for each in [(">", 1510), (">=", 1510), ("<", 1490), ("<=", 1490), ("==", 1505)]]
    pair = desk.alert(">", **against("NIFTY 50", "INDICES"))
    process.trade(1510, 1490)
    process.trade(1504, token=NIFTY)
    process.read()
    assert statuses(desk, *alerts, pair) == ["enabled", "disabled", "enabled", "disabled", "enabled", "enabled"]
    process.restart()
    process.trade(1511, 1505, 1489)
    process.read()
    assert [desk.get(each)["alert_count"] for each in (*alerts, pair)] == [1] * 6
    (fired,) = desk.get(f"{pair}/history")
    assert fired["condition"] == 'LastTradedPrice("NSE:INFY") > LastTradedPrice("INDICES:NIFTY 50")'
    assert (fired["meta"][0]["last_price"], desk.told()) == (1511, ["ALERT_TRIGGERED"] * 6)


def test_orders_wait_out_a_halt_and_a_queue_and_then_go_paced_in_the_order_crossed(desk, process, settings):
    settings.TRIGGER_ORDERS_PER_S = 10
    recalled, *_ = [desk.gtt(value, quantity=value) for value in (1490, 1460, 1480, 1470)]
    process.trade(1400)
    process.read()
    process.wave(Phase.HALTED)
    process.wave(Phase.BUFFER)
    process.wave(queued=1)
    desk.data("DELETE", recalled)
    for expected in ([1480, 1470], [1480, 1470, 1460], [1480, 1470, 1460]):
        process.wave()
        assert [request.action.quantity for request in process.sent] == expected


def test_orders_wait_for_a_restored_broker_to_open_unless_they_may_have_gone_before(desk, process):
    desk.gtt(1490, quantity=1)
    process.trade(1490)
    process.read()
    process.answers = [OutcomeUnknownError("key"), Refused("RESTORING", "Halted.")]
    process.wave()
    desk.gtt(1450, quantity=2)
    process.trade(1450)
    process.read()
    for conditions, expected in ((["RESTORING"], [1, 1]), (["RESTORING"], [1, 1]), ([], [1, 1, 2])):
        process.wave(conditions=conditions)
        assert [request.action.quantity for request in process.sent] == expected


def test_an_order_in_doubt_is_sent_again_under_its_key_until_its_outcome_is_known(desk, process):
    gtt = desk.gtt(1450)
    process.trade(1450)
    process.read()
    process.answers = [OutcomeUnknownError("key"), Refused("OVERLOADED", "")]
    for status in ("pending", "pending", "failed"):
        process.wave()
        assert desk.get(gtt)["orders"][0]["result"]["order_result"]["status"] == status
        assert desk.refusal("DELETE", gtt) == desk.refusal("PUT", gtt, gtt_form(1400)) == (400, "TRIGGER_CLOSED")
    assert [request.key for request in process.sent] == [f"gtt:{desk.get(gtt)['id']}:1:0"] * 3
    assert desk.get("/notifications")[0]["body"] == (
        "NSE:INFY <= ₹1,450 was met at 2026-01-01 12:00:00, at ₹1,450. BUY 1 INFY failed: No."
    )


def test_an_edit_sets_a_fired_basket_again_only_if_it_says_so(desk, process):
    alert, form = desk.alert(">", 1510, {}, {"quantity": 2}), alert_form(">", 1520, {})
    for price in (1511, 1521):
        process.trade(price)
        process.read()
        process.wave()
        assert desk.refusal("PUT", alert, form) == (400, "TRIGGER_CLOSED")
        desk.data("PUT", alert, form | {"status": "enabled"})
    assert len({request.key for request in process.sent}) == 3
    assert [len(each["order_meta"]) for each in desk.get(f"{alert}/history")] == [1, 2]


@pytest.mark.parametrize(("wait_us", "phase"), [(60 * SECOND_US, Phase.CLOSED), (DAY_US, Phase.OPEN)])
def test_a_gtt_whose_order_misses_its_day_is_active_again(desk, process, wait_us, phase):
    gtt = desk.gtt(1450)
    process.trade(1450)
    process.read()
    process.wave(Phase.CLOSED)
    assert statuses(desk, gtt) == ["triggered"]
    desk.now_us += wait_us
    process.wave(phase)
    assert (statuses(desk, gtt), process.sent, desk.told()) == (["active"], [], ["GTT_LAPSED"])
    process.trade(1449)
    process.read()
    assert statuses(desk, gtt) == ["triggered"]


def test_an_earlier_days_price_gives_an_alert_but_places_no_order(desk, process):
    old, again, alert = desk.gtt(1450), desk.gtt(1480), desk.alert("<", 1450)
    process.trade(1440)
    desk.now_us += DAY_US
    Partition.objects.create(number=0, trading_date=TODAY + timedelta(days=1))
    process.trade(1470, 1500)
    process.read()
    assert statuses(desk, old, again, alert) == ["active", "triggered", "disabled"]


def test_the_replay_reports_what_the_candles_crossed_and_the_process_did_not(desk, process, monkeypatch):
    noon_s = NOON_US // SECOND_US
    bars = [
        Bar(noon_s, 1500_00, 1600_00, 1500_00, 1500_00, 1, 0),
        Bar(noon_s + 60, 1500_00, 1500_00, 1440_00, 1490_00, 1, 0),
    ]
    monkeypatch.setattr(replay, "minute_bars", lambda *_: {INFY: bars})
    lost, _, _, deleted = desk.gtt(1450), desk.gtt(1550), desk.gtt(1430), desk.gtt(1450)
    desk.alert("<", 1470)
    desk.data("DELETE", deleted)
    desk.now_us += 70 * SECOND_US
    process.trade(1460)
    process.read()
    desk.gtt(1450)
    assert list(map(str, replay.missed(TODAY))) == [
        f"GTT {desk.get(lost)['id']} of AB0001, NSE:INFY <= ₹1,450: "
        "it should have fired in the minute from 2026-01-01 12:01, at ₹1,440."
    ]
    with pytest.raises(CommandError, match="missed on 2026-01-01: 1"):
        call_command("replay_triggers", "--date", "2026-01-01")


def assert_like(ours, sample):
    if isinstance(sample, dict):
        assert ours.keys() >= sample.keys()
        for name, value in sample.items():
            assert_like(ours[name], value)
    elif isinstance(sample, list):
        assert isinstance(ours, list)
        for one, other in zip(ours, sample, strict=False):
            assert_like(one, other)
    elif sample is not None:
        assert isinstance(ours, str if isinstance(sample, str) else int | float)


def test_replies_have_the_keys_and_types_of_kites_samples(desk, process, shared):
    gtt, basket, simple = desk.gtt(1450, 1550), desk.alert(">", 1510, {}), desk.alert()
    process.trade(1550)
    process.read()
    process.wave()
    desk.gtt(1400)
    replies = {"gtt_get_order": desk.get(gtt), "gtt_get_orders": desk.get("/gtt/triggers")}
    replies |= {"alerts_get": desk.get("/alerts"), "alerts_history": desk.get(f"{basket}/history")}
    replies |= {"alerts_get_one": desk.get(simple), "alerts_modify": desk.data("PUT", simple, alert_form())}
    replies |= {"alerts_create_ato": desk.data("POST", "/alerts", alert_form(">", 1, {}))}
    for name, reply in replies.items():
        assert_like(reply, json.loads(shared(f"reference/kite-samples/{name}.json").read_text())["data"])
