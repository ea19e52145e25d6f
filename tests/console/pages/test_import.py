from datetime import date
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.models import Sum
from django.utils import timezone

from accounts.models import Client
from accounts.models import StaffLogEntry as StaffLine
from backoffice import pipeline
from backoffice.imports import importing, storing
from backoffice.steps import STEPS
from ledger.models import Balance, Book, Leg
from ledger.selectors import balances_of
from orders.models import Partition
from risk.models import Carry
from settlement.models import StepRun
from tests.console.pages.support import CLIENTS, FUTURE, HOLDINGS, POSITIONS, TOTALS, TYPED_TOTALS, write

pytestmark = pytest.mark.usefixtures("books")
OPTIONS = [f"--{name.replace('_', '-')}={value}" for name, value in TYPED_TOTALS.items()]


def carry_out(paths, totals=TOTALS):
    return importing.run_import(paths, totals, lambda _: None, by="a test")


def command(paths, *options):
    files = [str(paths["clients"]), f"--holdings={paths['holdings']}", f"--positions={paths['positions']}"]
    call_command("import_book", *files, *options, verbosity=0, stdout=(printed := StringIO()))
    return printed.getvalue()


def house(book):
    return Balance.objects.filter(book=book, instrument=None).aggregate(net=Sum("amount", default=0))["net"]


def test_a_book_arrives_whole_and_only_once(tmp_path):
    paths, bank = write(tmp_path), house(Book.BANK)
    assert "Cash, net of debits: ₹12,34,067.50" in command(paths, "--dry-run")
    assert Client.objects.count() == 2
    assert "Imported 2 clients, 3 holdings and 2 positions" in command(paths, *OPTIONS)
    assert "imported already" in command(paths, *OPTIONS)
    assert StaffLine.objects.get().note.startswith("Imported 2 clients")
    connection.check_constraints()

    one, two = Client.objects.filter(pk__startswith="IM").order_by("pk")
    assert (one.pan, one.demat_account, one.segments) == ("DEMOX0001X", f"{1:016}", ["NSE", "BSE", "NFO"])
    assert (two.name, two.demat_account, two.has_ddpi) == ("आयातित ग्\u200dराहक 2", f"{2:016}", False)
    assert [(each.number, bool(each.verified_at)) for each in one.bank_accounts.all()] == [("000123456789", True)]
    assert not one.user.has_usable_password()
    assert two.watchlists.get().instrument_ids == one.watchlists.get().instrument_ids != []
    held = balances_of(["IM1", "IM2"])
    assert [each.cash_paise for each in held.values()] == [12_34_567_50, -500_00]
    assert [(each.quantity, each.cost_paise) for each in held["IM1"].holdings] == [(100, 1_44_000_40)]
    lots = Leg.objects.filter(client="IM1", instrument__isnull=False).order_by("id")
    assert list(lots.values_list("amount", "acquired_on")) == [(60, date(2024, 3, 15)), (40, None)]
    assert [(lot.product, lot.quantity, lot.mark) for lot in Carry.objects.get(pk="IM1").state.lots] == [
        ("NRML", -65, 25_000_00),
        ("MTF", 10, 0),
    ]
    assert (house(Book.BANK) - bank, house(Book.CAPITAL)) == (-12_34_067_50, 15_000_00)
    assert Leg.objects.filter(book=Book.BANK, entry__key__startswith="opening:book-").count() == 1


def test_the_same_clients_in_another_file_are_refused(tmp_path):
    carry_out(write(tmp_path))
    faults = carry_out(write(tmp_path, clients=CLIENTS[::-1])).faults
    assert faults == ["Clients: Row 2: IM2 is a client already.", "Clients: Row 3: IM1 is a client already."]


def test_every_bad_row_is_listed_and_nothing_changes(tmp_path):
    def client(number, **cells):
        names = ("demat", "segments", "ddpi", "plan", "ifsc", "account", "cash")
        row = dict.fromkeys(names, "") | {"segments": "NSE", "cash": "0"} | cells
        return f"X{number},Test Client,,,,,,{','.join(row.values())}"

    clients = {
        client(1, demat="1.2E+15"): "`demat_account` '1.2E+15' has lost digits in a spreadsheet",
        client(2, demat="3"): "It must be 16 digits",
        client(3, demat=f"{1:016}"): "is in row 2 too",
        client(4, ifsc="DEMO0000001", account="1.23457E+11"): "has lost digits",
        client(5, account="123456789"): "An IFSC is",
        client(6, cash="1.2E+07"): "write it in full",
        client(7, cash="10.005"): "more than 2 decimals",
        client(8, cash=""): "is not a number",
        client(9, plan="gold"): "is not one of",
        client(10, segments="NYSE"): "must name one or more",
        client(11, ddpi="maybe"): "must be yes or no",
        client(1): "`user_id` 'X1' is in row 4 too",
        "X 12,Test Client,,,,,,,NSE,,,,,0": "capital letters and digits",
        "X13,Test\0Client,,,,,,,NSE,,,,,0": "control characters",
        "X14,Test Client,nobody,,,,,,NSE,,,,,0": "valid email",
    }
    holdings = {
        "ZZ1,NSE,INFY,,1,1": "is not in the file of clients",
        "IM1,NSE,NOSUCH,,1,1": "is not a share or a contract",
        f"IM1,NFO,{FUTURE},,65,1": "belongs in the positions",
        "IM1,NSE,INFY,,0,1": "must be from 1",
        "IM1,NSE,INFY,,1,-1": "cannot be negative",
        "IM1,NSE,INFY,01/02/2024,1,1": "day or the month first",
        "IM1,NSE,INFY,9999-01-01,1,1": "after the trading date",
    }
    positions = {
        f"IM1,NFO,{FUTURE},,25000,65,1": "is in row 2 too",
        f"IM2,NFO,{FUTURE},,25000,64,1": "in lots of 65",
        f"IM2,NFO,{FUTURE},,,65,1": "last settlement price",
        f"IM2,NFO,{FUTURE},,25001,65,1": "differs from the ₹25,000",
    }
    parts = {"clients": (CLIENTS, clients), "holdings": (HOLDINGS, holdings), "positions": (POSITIONS, positions)}
    faults = carry_out(write(tmp_path, **{part: [*good, *bad] for part, (good, bad) in parts.items()})).faults
    expected = [
        (f"{part.title()}: Row {row}: ", cause)
        for part, (good, bad) in parts.items()
        for row, cause in enumerate(bad.values(), len(good) + 2)
    ]
    for fault, (place, cause) in zip(faults, expected, strict=True):
        assert fault.startswith(place)
        assert cause in fault
    assert Client.objects.count() == 2


def test_a_file_that_lost_its_end_fails_the_control_totals(tmp_path):
    with pytest.raises(CommandError, match="Shares held: the files come to 100, and the control total is 105"):
        command(write(tmp_path, holdings=HOLDINGS[:2]), *OPTIONS)
    with pytest.raises(CommandError, match="--total-clients: This field is required"):
        command(write(tmp_path))
    assert Client.objects.count() == 2


def test_a_failure_midway_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(storing, "load_positions", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        carry_out(write(tmp_path))
    assert (Client.objects.count(), Leg.objects.filter(client="IM1").count()) == (2, 0)


def test_a_spreadsheets_file_with_average_prices_reads_the_same(tmp_path):
    paths = write(tmp_path)
    rows = "IM1;NSE;INFY;15.03.2024;60;1400\r\nIM1;NSE;INFY;;40;1500,01\r\n;;;;;\r\nIM2;NSE;INFY;;5;0\r\n"
    paths["holdings"].write_text(
        f"\ufeffHoldings\r\nUser ID;Exchange;Symbol;Acquired on;Quantity;Average price\r\n{rows}"
    )
    assert importing.check(paths, TOTALS, lambda _: None).faults == []


def test_bank_numbers_that_may_have_lost_their_zeros_are_pointed_out(tmp_path):
    rows = [f"Z{n},Test Client,,,,,,,NSE,,,DEMO0000001,{number},0" for n, number in enumerate(("1" * 12, "1" * 10))]
    report = importing.check(write(tmp_path, clients=rows, holdings=[], positions=[]), None, lambda _: None)
    assert "(rows 3)" in report.doubts[0]


def test_a_book_waits_for_the_end_of_a_day_that_has_closed(tmp_path, monkeypatch):
    day = date(2027, 1, 4)
    Partition.objects.update(address="127.0.0.1:1")
    monkeypatch.setattr(pipeline, "closed_days", lambda: [day])
    with pytest.raises(CommandError, match="2027-01-04 has closed, and its end of day has yet to finish"):
        command(write(tmp_path), *OPTIONS)
    assert Client.objects.count() == 2
    done = {"day": day, "state": "DONE", "started_at": timezone.now()}
    StepRun.objects.bulk_create(StepRun(name=step.name, **done) for step in STEPS if step.is_vital)
    assert "Imported 2 clients" in command(write(tmp_path), *OPTIONS)
