import csv
import gzip
import io
import json
from datetime import date
from decimal import Decimal

import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.db import Error, connection

from common.errors import UnavailableError
from common.tabular import FileError
from marketdata.contracts import Contract
from marketdata.dated import LOADED_CHANNEL
from marketdata.loading import LoadSummary, load_instruments
from marketdata.models import Instrument
from marketdata.selectors import contracts_named
from sandbox.adapter import SimulatedVenue
from tests.marketdata.support import HEADER, INFY, ROWS, USDINR, share, write_dump

pytestmark = pytest.mark.django_db


@pytest.fixture
def load(tmp_path):
    return lambda rows=ROWS: load_instruments(write_dump(tmp_path, rows), announce=False)


@pytest.fixture
def receivers(monkeypatch):
    """Has the venue call the test's own function when it is told of a load."""
    return lambda receiver: monkeypatch.setattr(SimulatedVenue, "list_instruments", staticmethod(receiver))


def listed():
    return dict(Instrument.objects.filter(is_listed=True).values_list("symbol", "token"))


def test_a_load_stores_exact_points_and_multipliers(load, django_assert_num_queries):
    assert load() == LoadSummary(added=6, updated=0, unchanged=0, delisted=[])
    option, gold = ("CDS", "USDINR26JAN90.125CE"), ("MCX", "GOLDM26FEBFUT")
    with django_assert_num_queries(1):
        found = contracts_named([option, gold, ("BSE", "INFY"), ("NSE", "IN\0FY")])
    assert found == {
        option: Contract(USDINR, *option, "USDINR", "CE", "CDS-OPT", 25, 1, 1000, date(2026, 1, 28), 901_250),
        gold: Contract(5127, *gold, "", "FUT", "MCX-FUT", 100, 1, 10, date(2026, 2, 25), 0),
    }


def test_a_load_is_repeatable_and_leaves_alone_what_it_does_not_mention(load):
    load()
    assert load(ROWS + ROWS[:1]) == LoadSummary(0, 0, 6, [])
    assert load([share("INFY", 1594, tick="0.2"), share("NEW", 7)]) == LoadSummary(1, 1, 0, [])
    assert len(listed()) == 7
    assert Instrument.objects.get(symbol="INFY").tick == 20


def test_a_token_passes_to_another_symbol_and_the_old_row_stays(load):
    load([share("OLD", 1)])
    key = Instrument.objects.get().pk
    assert load([share("NEW", 1)]) == LoadSummary(1, 0, 0, ["NSE:OLD"])
    assert listed() == {"NEW": 257}
    assert contracts_named([("NSE", "OLD")]) == {}
    load([share("OLD", 2)])
    assert Instrument.objects.get(symbol="OLD", is_listed=True).pk == key
    with pytest.raises(Error, match="Cannot delete"):
        Instrument.objects.all().delete()


def test_two_symbols_can_swap_tokens(load):
    load([share("A", 1), share("B", 2)])
    assert load([share("A", 2), share("B", 1)]) == LoadSummary(0, 2, 0, [])
    assert listed() == {"A": 513, "B": 257}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (share("A\x0135=D", 9), "`tradingsymbol` .* printable"),
        (share("=A1", 9), "`tradingsymbol` .* printable"),
        (share("", 9), "`tradingsymbol` .* printable"),
        (share("INFY", 9), "`tradingsymbol` 'INFY' is also on row 2"),
        (share("A", 1594), "`instrument_token` '408065' also belongs to INFY on row 2"),
        (share("A", 2**23), "`instrument_token` .* must be from 1"),
        (share("A", 9, tick="0"), "`tick_size` '0' must be above 0"),
        (share("A", 9, tick="-1"), "`tick_size` '-1' must be from 0"),
        (share("A", 9, tick="0.001"), "`tick_size` '0.001' is not a multiple of 0.01"),
        ("2307,9,A,,0,,0,1,1,EQ,NSE,NSE", "`instrument_token` '2307' is not `exchange_token` times 256 plus 1"),
        ("2305,9,A,\0,0,,0,1,1,EQ,NSE,NSE", "`name` .* no control"),
        ("2305,9,A,,0,,0,1,0,EQ,NSE,NSE", "`lot_size` '0' must be from 1"),
        ("2305,9,A,,0,,0,1,1,EQ,NSE,NS", "`exchange` 'NS' is not an exchange"),
        ("2313,9,A,,0,,0,0,0,EQ,INDICES,NS", "`exchange` 'NS' is not an exchange"),
        ("2306,9,A,,0,,0,1,1,FUT,NFO-FUT,NFO", "`expiry` '' must be given"),
    ],
)
def test_one_bad_row_refuses_the_whole_file(load, row, cause):
    with pytest.raises(FileError, match=f"Row 8: {cause}"):
        load([*ROWS, row])
    assert not Instrument.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_the_command_announces_a_load_once_it_has_committed(tmp_path, receivers):
    heard = []
    receivers(
        lambda rows, **_: heard.append((connection.in_atomic_block, len(rows), rows[0].token, rows[0].last_price))
    )
    connection.ensure_connection()
    with psycopg.connect(connection.connection.info.dsn, password=connection.settings_dict["PASSWORD"]) as listener:
        listener.execute(f"LISTEN {LOADED_CHANNEL}")
        listener.commit()
        call_command("load", "instruments", write_dump(tmp_path), stdout=(output := io.StringIO()))
        assert len(list(listener.notifies(timeout=30, stop_after=1))) == 1
    assert output.getvalue() == (
        "6 instruments: 6 added, 0 updated, 0 unchanged.\n"
        "By kind: share 2, index 1, index_derivative 1, currency 1, commodity 1.\n"
    )
    assert heard == [(False, 6, INFY, 150_050)]


def test_the_command_ends_with_the_cause(tmp_path, receivers):
    def refuse(listings):
        raise UnavailableError("EXCHANGE_AWAY", "The exchange is not running.")

    receivers(refuse)
    with pytest.raises(CommandError, match=r"Nothing was loaded .* no instruments"):
        call_command("load", "instruments", write_dump(tmp_path, []))
    with pytest.raises(CommandError, match=r"^The exchange is not running\.$"):
        call_command("load", "instruments", write_dump(tmp_path))


@pytest.fixture
def get(client, authorization):
    return lambda path, **headers: client.get(path, headers={"Authorization": authorization, **headers})


def test_the_csv_is_kites_and_follows_each_load(load, get):
    assert get("/instruments").text == HEADER
    load()
    reply = get("/instruments", Accept="application/json")
    assert reply["Content-Type"] == "text/csv"
    assert reply.text == "\n".join([HEADER, *sorted(ROWS, key=lambda row: int(row.partition(",")[0]))])
    load([share("RENAMED", 1594).replace(",,", ",=1+1,", 1)])
    reply = get("/instruments/NSE", **{"Accept-Encoding": "gzip, deflate"})
    assert reply["Content-Encoding"] == "gzip"
    renamed = '408065,1594,RENAMED,"\'=1+1",0,,0,0.05,1,EQ,NSE,NSE'
    assert gzip.decompress(reply.content).decode().splitlines() == [HEADER, ROWS[1], renamed, ROWS[2]]
    assert get("/instruments/BSE", **{"Accept-Encoding": "gzip;q=0"}).text == HEADER


def test_the_lists_need_no_token_and_agree(load, client):
    load()
    rows = list(csv.DictReader(client.get("/instruments", headers={"Authorization": "token a:b"}).text.splitlines()))
    objects = [json.loads(line) for line in client.get("/instruments.json").text.splitlines()]
    assert len(rows) == len(ROWS)
    for row, found in zip(rows, objects, strict=True):
        assert (found["id"], found["expiry_date"]) == (f"{row['exchange']}:{row['tradingsymbol']}", row.pop("expiry"))
        assert {name: type(found[name])(text) for name, text in row.items()}.items() <= found.items()


def test_the_csv_needs_a_real_exchange(get):
    for exchange in ("NYSE", "N%00"):
        assert get(f"/instruments/{exchange}").json()["error_type"] == "InputException"


@pytest.mark.parametrize("name", ["NSE_20260312.csv.gz", "NFO_20250924.csv.gz", "BFO_20260508.csv", "mock_sample.csv"])
def test_a_real_dump_is_served_as_it_came(shared, get, name):
    def table(content):
        numbers = ("last_price", "strike", "tick_size")
        rows = csv.DictReader(io.StringIO(content.decode()))
        return {tuple(Decimal(cell) if key in numbers else cell.strip() for key, cell in row.items()) for row in rows}

    path = shared(f"market-data/kite_instruments_{name}")
    load_instruments(path, announce=False)
    original = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    assert table(get("/instruments").content) == table(original)
