import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from accounts.models import StaffLogEntry
from marketdata.models import Instrument
from orders.selectors import trading_date
from settlement.calendar import next_trading_day

pytestmark = pytest.mark.django_db


def run(*arguments):
    call_command(*arguments, stdout=(printed := StringIO()), stderr=StringIO())
    return printed.getvalue()


def test_each_command_that_changes_the_broker_is_in_the_staff_log_without_its_secrets(tmp_path):
    Instrument.objects.create(
        exchange="NSE", symbol="INFY", token=408065, segment="NSE", instrument_type="EQ", tick=10, lot_size=1
    )
    (path := tmp_path / "freeze.csv").write_text("SYMBOL,VOL_FRZ_QTY\nNIFTY,1801\n")
    opened = json.loads(run("create_client", "DC1", "--funds", "1,500"))
    app = json.loads(run("create_app", "DC1", "--name", "Second"))
    run("create_app", "DC1", f"--api-key={app['api_key']}", "--name", "Renamed")
    run("load", "freeze", path)
    run("own_funds", "neft-1", "--", "-1,250.50")
    ex_date = str(next_trading_day(trading_date() + timedelta(days=7)))
    run("corporate_action", "split", "NSE:INFY", "1:2", ex_date)
    run("call_off_action", "NSE:INFY", ex_date)
    with pytest.raises(CommandError, match="DC1 is taken"):
        run("create_client", "DC1")

    entries = list(StaffLogEntry.objects.order_by("id").values())
    assert [each["summary"].split()[0] for each in entries] == [
        "Open",
        "Make",
        "Change",
        "Load",
        "Record",
        "Enter",
        "Call",
    ]
    assert [each["subject"] for each in entries[:3]] == ["DC1"] * 3
    assert (entries[2]["old"], entries[2]["new"]) == ({"name": "Second"}, {"name": "Renamed"})
    assert entries[4]["new"] == {"own-funds:neft-1": "-₹1,250.50"}
    for secret in (opened["password"], opened["api_secret"], opened["access_token"], app["api_secret"]):
        assert secret not in str(entries)


def test_a_client_whose_limit_is_removed_follows_everyones_from_that_date():
    def in_force(*options):
        return json.loads(run("limit", "--client", "DC1", *options))["order_rupees"]

    run("create_client", "DC1")
    tomorrow = f"--since={trading_date() + timedelta(days=1)}"
    run("limit", "order_rupees", "5", "--client", "DC1")
    run("limit", "order_rupees", "--remove", "--client", "DC1", tomorrow)
    run("limit", "order_rupees", "70")
    assert (in_force(), in_force(tomorrow)) == (5, 70)
    for options, cause in ((["--client=DC1", tomorrow], "no order_rupees of its own"), ([], "Name the client")):
        with pytest.raises(CommandError, match=cause):
            run("limit", "order_rupees", "--remove", *options)
