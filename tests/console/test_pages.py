import re
import time
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.services import ClientDetails, create_client
from console import record_list, urls
from console.blocks import url, when
from console.control import sessions
from console.control.roles import RISK, SUPPORT
from ops import reading_log
from ops.models import Incident
from ops.readings import DOWN, Reading, RmsReading
from orders.models import Trade
from tests.console.support import do, sign_in, submit

pytestmark = pytest.mark.django_db


@pytest.fixture
def boss():
    return sign_in("boss", superuser=True)


def first_column(response, column=0):
    return [getattr(row[column], "text", row[column]) for row in response.context["page"].blocks[0].rows]


def test_a_client_is_found_in_every_way(boss):
    for number, name in enumerate(["Test Alpha", "Test Beta", "100% Other"]):
        details = ClientDetails(phone=f"+91 00000-0000{number}")
        create_client(client_id=f"AB{number}", name=name, email=f"C{number}@x.example", password=None, details=details)
    wanted = {"ab1": ["AB1"], "test ": ["AB0", "AB1"], "TEST  be": ["AB1"], "%": [], "c2@X.example": ["AB2"]}
    for text, found in (wanted | {"0000000001": ["AB1"], "+910000000002": ["AB2"], "9" * 18: []}).items():
        assert first_column(boss.get(url("clients", q=text))) == found, text


def test_pages_follow_a_composite_key_with_no_count_and_no_offset(boss, monkeypatch):
    monkeypatch.setattr(record_list, "PAGE_SIZE", 3)
    today, usual = (
        timezone.localdate(),
        {"order_id": 1, "quantity": 1, "price": 5, "traded_us": 1, "placed_us": 1, "seq": 1},
    )
    connection.cursor().execute("SELECT orders_make_day_tables(%s)", [today])
    Trade.objects.bulk_create(
        Trade(trade_date=today, exchange="NSE", token=n % 2 * 256 + 1, trade_number=str(n), side="BUY", **usual)
        for n in range(8)
    )
    seen, after = [], ""
    with CaptureQueriesContext(connection) as queries:
        while not seen or after:
            response = boss.get(url("trades", after=after))
            seen, after = seen + first_column(response, 2), response.context["next"]
    assert seen == list("75316420")
    assert not [each for each in queries if re.search("COUNT.*orders_trade|OFFSET", each["sql"])]
    assert boss.get(url("trades", after="forged")).status_code == 400


def test_every_searched_field_leads_an_index():
    assert urls.urlpatterns
    for kind in record_list.RecordList.__subclasses__():
        model = kind().rows().model
        indexes = connection.introspection.get_constraints(connection.cursor(), model._meta.db_table).values()
        leading = {each["columns"][0] for each in indexes if each["columns"] and (each["index"] or each["unique"])}
        assert {model._meta.get_field(name).column for name in kind.search_fields} <= leading, kind


def test_the_board_tells_of_trouble_of_a_silent_watch_and_of_a_silent_postgres(boss, monkeypatch):
    def board(**query):
        return boss.get(url("readings", **query)).json()

    assert "never recorded" in board()["above"]
    now = int(time.time())
    monkeypatch.setattr(time, "time", lambda: now)
    usual = {"is_open": True, "orders": 40, "rejections": {"FAT_FINGER": 2}}
    reading_log.save(
        [
            Reading(at=now - 1, processes={"rms": "owner"}, owners=[RmsReading([0], 1, 2.0)], **usual),
            Reading(at=now, processes={"rms": DOWN}, owners=[RmsReading([0], 1, None)], **usual),
        ]
    )
    shown = board(after=now - 1)
    assert [(each["orders"], each["happenings"][0]) for each in shown["points"]] == [(40, "rms stopped answering")]
    assert "Trading is stopped. The RMS of partition 0 is not answering." in shown["above"]
    assert re.search(r"market hours, today</span><strong>Missed", shown["above"])
    assert re.search(r"FAT_FINGER</td><td[^>]*>4<", shown["below"])
    now += 9
    assert "silent for 9 s" in board(after="²")["above"]

    def fail(*args, **kwargs):
        raise OperationalError

    monkeypatch.setattr(sessions, "member_of", fail)
    assert boss.get(url("readings")).text == "Postgres is not answering."


def test_an_incident_from_its_deadline_to_its_report():
    began = timezone.now() - timedelta(hours=1)
    ended, cause = began + timedelta(minutes=6), "No line reaches NSE"
    times = {"started_at": began, "opened_at": ended, "last_trouble_at": ended, "ended_at": ended}
    number = Incident.objects.create(**times, causes={cause: 360}, timeline=[[1, cause]], clients=["AB1", "AB2"]).pk
    support, risk = sign_in("sam", SUPPORT), sign_in("asha", RISK)
    assert "59 min" in support.get(url("incidents")).text
    assert support.get(url("incident-clients", number)).text.split() == ["client_id", "AB1", "AB2"]
    assert submit(risk, "record-report", incident=number, reported_at="2001-01-01").status_code == 400
    do(risk, "record-report", incident=number, reported_at=when(timezone.now()), root_cause="A cut cable {0}")
    assert "reported in time" in support.get(url("incident", number)).text
    report = support.get(url("incident-report", number)).text
    assert all(words in report for words in ("6 min 0 s", "Clients affected: 2", cause, "A cut cable {0}"))
