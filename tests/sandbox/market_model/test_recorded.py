"""The model following a folder of recordings."""

import gzip
import json
import shutil
from datetime import date

import numpy as np
import pytest

from marketdata.calendar import USUAL_WEEK
from sandbox.exchange import recordings, symbols
from sandbox.exchange.demo import pricing
from sandbox.market_model.assets import Security
from sandbox.market_model.errors import ModelError
from tests.sandbox.market_model.support import INFY, MONDAY, NIFTY, TUESDAY, VIX, at, build, option, whole_day

FIRST, SECOND = date(2025, 3, 12), date(2025, 3, 13)
TICKS = """timestamp,ltp,volume
2025-03-12 09:07:00,1399,10
2025-03-12 09:15:00,1400,100
2025-03-12 09:15:00,1401,110
2025-03-12 09:15:30,1395.5,150
2025-03-12 09:20:00,1398,200
2025-03-12 15:29:59,1410,900
2025-03-12 15:50:00,1405,950
2025-03-13 09:15:01,1452.3,40
"""
CANDLES = """date,open,high,low,close,volume
2025-03-12 09:15:00,22500,22530,22490,22520,0
2025-03-12 09:16:00,22521,22525,22470,22480,0
2025-03-12 15:29:00,22400,22410,22390,22405,0
2025-03-13 09:15:00,23077,23090,23050,23060,0
"""
CONTRACTS = """datetime,stock_code,expiry_date,right,strike_price,open,high,low,close,volume,Close
2025-03-12 09:15:00,NIFTY,13-MAR-2025,Call,22500.0,90,110,85,101.5,750,1
2025-03-12 09:16:00,NIFTY,13-MAR-2025,Call,22500.0,101,102,75,80,1500,1
2025-03-12 09:15:00,NIFTY,27-MAR-2025,,,22590,22620,22580,22610,75,1
"""


def folder_of(path, **files):
    for name, content in files.items():
        (path / f"{name}.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def candle(model, security, day, place):
    return pytest.approx([each[place] for each in model.minutes(security, day)[1:]])


@pytest.mark.parametrize(("first", "second"), [(FIRST, SECOND), (MONDAY, TUESDAY)])
def test_recorded_times_are_market_times_and_gaps_are_kept(tmp_path, first, second):
    data = folder_of(tmp_path, INFY_ticks=TICKS, nifty50_1min=CANDLES, contracts=CONTRACTS)
    model = build(data=data, first_day=first)
    assert pricing.first_recorded_day(str(data)) == FIRST
    assert candle(model, INFY, first, 0) == [1400, 1400, 1395.5, 1395.5, 140]
    assert candle(model, NIFTY, first, 1) == [22521, 22525, 22470, 22480, 0]
    assert candle(model, option(22_500, "CE", second), first, 1) == [101, 102, 75, 80, 1500]
    closes = [model.previous_close(each, day) for each in (INFY, NIFTY) for day in (first, second)]
    assert closes == pytest.approx([1400, 1410, 22_500, 22_405])
    assert [at(model, each, "09:15", second) for each in (INFY, NIFTY)] == pytest.approx([1452.3, 23_077])


def test_what_was_not_recorded_follows_what_was(tmp_path):
    contracts = CONTRACTS.replace("stock_code,expiry_date,right,strike_price", "Symbol,Expiry,Option Type,Strike")
    model = build(data=folder_of(tmp_path, NIFTY=CANDLES, contracts=contracts), first_day=FIRST)
    call, put = option(22_500, "CE", SECOND), option(22_500, "PE", SECOND)
    assert [model.is_recorded(each, FIRST) for each in (NIFTY, call, put, INFY)] == [True, True, False, False]
    assert not model.is_recorded(call, SECOND)
    assert at(model, call, "09:15", SECOND) == pytest.approx(577, abs=2)
    assert at(model, INFY, "09:15", SECOND) > 1.01 * model.previous_close(INFY, SECOND)
    moves = [np.diff(whole_day(model, each, FIRST)[600::60]) for each in (NIFTY, call, put)]
    assert np.corrcoef(moves)[0, 1:] == pytest.approx([1, -1], abs=0.1)


def test_a_future_stands_in_for_its_underlying_and_earlier_days_become_history(tmp_path):
    model = build(data=folder_of(tmp_path, NIFTY25MARFUT=CANDLES), first_day=SECOND)
    future = Security("NIFTY", "NFO", "FUT", date(2025, 3, 27))
    assert model.previous_close(future, SECOND) == pytest.approx(22_405)
    assert 22_300 < model.first_close("NIFTY") < 22_400


def test_a_day_candle_spans_the_session_and_yields_to_finer_ones(tmp_path):
    days = "date,open,high,low,{}\n2025-03-12,{}\n2025-03-14,{}\n"
    nifty = days.format("close", "1,1,1,1", "23000,23400,22900,23300")
    vix = days.format("india_vix", "30,31,29,30", "30,33,24,25")
    model = build(data=folder_of(tmp_path, nifty_daily=nifty, NIFTY=CANDLES, india_vix=vix), first_day=FIRST)
    for security, prices in (NIFTY, [23_000, 23_400, 22_900, 23_300]), (VIX, [30, 33, 24, 25]):
        path = whole_day(model, security, date(2025, 3, 14))
        assert [path[0], path.max(), path.min(), path[-1]] == pytest.approx(prices)
    assert at(model, NIFTY, "09:15", FIRST) == pytest.approx(22_500)


@pytest.mark.parametrize(
    ("file_name", "meaning"),
    [
        ("INFY_20210413.csv.gz", Security("INFY")),
        ("NSE_BAJAJ-AUTO-2025-03-12.csv", Security("BAJAJ-AUTO")),
        ("m&m.json", Security("M&M")),
        ("NIFTY BANK minute.csv", Security("BANKNIFTY", is_index=True)),
        ("nifty_index_1min_2025-03-12.csv", NIFTY),
        ("INFY-minute.csv", Security("INFY")),
        ("INFY-EQ_a.csv", Security("INFY")),
        ("NAM-INDIA.csv", Security("NAM-INDIA")),
        ("IDEA_1min.csv", Security("IDEA")),
        ("NIFTY2531322500PE.csv", option(22_500, "PE", SECOND)),
        ("NFO_INFY27JAN1500CE (1).csv", option(1500, "CE", date(2027, 1, 26), "INFY")),
        ("GOLD27FEBFUT.csv", Security("GOLD", "MCX", "FUT", date(2027, 2, 5))),
    ],
)
def test_a_files_name_says_what_it_records(file_name, meaning):
    assert symbols.in_file_name(file_name, USUAL_WEEK) == meaning


def test_a_day_in_two_files_and_saved_quotes_read_as_the_plain_ticks(tmp_path):
    heading, *rows = TICKS.splitlines()
    folders = {
        "plain": {"INFY": TICKS},
        "restarted": {"INFY_b": "\n".join([heading, *rows[4:]]), "INFY_a": "\n".join([heading, *rows[:4]])},
        "quotes": {
            "INFY": "\n".join([f"{heading},open,high,low,close", *(f"{row},1400,1460,1390,1380" for row in rows)])
        },
    }
    found = []
    for name, files in folders.items():
        (tmp_path / name).mkdir()
        (recording,) = recordings.read_folder(folder_of(tmp_path / name, **files), USUAL_WEEK)
        found.append([each.tolist() for each in recording[2:]])
    assert found == [found[0]] * 3


def test_no_second_of_a_recorded_candle_tells_where_it_is_going(tmp_path):
    walks = 22_500 * np.exp(np.random.default_rng(1).normal(0, 5e-5, 375 * 60).cumsum()).reshape(375, 60)
    rows = [
        f"2025-03-12 {(555 + minute) // 60:02}:{(555 + minute) % 60:02}:00,{w[0]},{w.max()},{w.min()},{w[-1]},0"
        for minute, w in enumerate(walks)
    ]
    data = folder_of(tmp_path, NIFTY="\n".join([CANDLES.splitlines()[0], *rows]))
    path = whole_day(build(data=data, first_day=FIRST), NIFTY, FIRST)[:-1].reshape(375, 60)
    assert path.min(axis=1) == pytest.approx(walks.min(axis=1))
    for first, last in (10, 30), (20, 40), (30, 50), (40, 59):
        has_faded = (path[:, first] - path[:, 0]) * (path[:, last] - path[:, first]) < 0
        assert 0.38 < has_faded.mean() < 0.62


def test_candles_however_they_were_saved(tmp_path):
    heading, *rows = CANDLES.splitlines()
    cells = [row.split(",") for row in rows]
    forms = [
        CANDLES.encode(),
        gzip.compress(CANDLES.encode()),
        ("\ufeffMy candles\r\n" + "\r\n".join([heading.upper(), *rows[::-1]]).replace(",", ";")).encode(),
        CANDLES.replace("date,", "Date,Time,").replace(" ", ",").encode(),
        CANDLES.replace("15:29:00", "3:29 PM").replace("09:15:00", "03:45:00Z").encode(),
        json.dumps({"data": {"candles": [[f"{row[0]}+0530", *map(int, row[1:])] for row in cells]}}).encode(),
    ]
    found = []
    for form in forms:
        (tmp_path / "NIFTY.csv").write_bytes(form)
        (recording,) = recordings.read_folder(tmp_path, USUAL_WEEK)
        found.append((recording[:2], recording.times_s.tolist(), recording.prices.tolist()))
    assert found == [found[0]] * len(forms)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "has no recordings"),
        ({"20250312": CANDLES}, r"20250312.csv cannot be read.*does not say what it records"),
        *(
            ({name: CANDLES}, "does not say what it records")
            for name in (
                "nifty_future",
                "NIFTY_22500CE",
                "INFY_13MAR25_1500PE",
                "NIFTY MIDCAP 100",
                "NIFTY 500",
                "data",
            )
        ),
        ({"NIFTY13MAR2522500CE": CANDLES}, "after the contract's expiry, which reads as 2013-03"),
        ({"INFY": TICKS.replace("volume", "instrument_token")}, "Row 3 has another `instrument_token`"),
        (
            {"NIFTY": CANDLES, "NIFTY_part2": CANDLES.replace("22470", "22460")},
            "different candles for 2025-03-12 09:16",
        ),
        ({"NIFTY": CANDLES.replace("2025-03-12", "12/03/2025")}, "day or month could come first"),
        ({"NIFTY2523122500CE": CANDLES}, "expiry that is not a date"),
        ({"NIFTY2531322500CE": CANDLES}, "NIFTY or its future must be too"),
        ({"NIFTY": CANDLES.replace("22530", "22510")}, "Row 2 has a price above its high"),
        ({"NIFTY": CANDLES.replace("09:16", "09:15")}, "two candles for one time"),
        ({"NIFTY": CANDLES.replace(":00,", ":00Z,").replace("09:", "19:")}, "market's hours"),
        ({"INFY": TICKS.replace("1395.5", "0")}, "Row 5 has a price of 0"),
        ({"NIFTY": CONTRACTS.replace("Call", "")}, "Row 2 must have both"),
        ({"INFY": gzip.compress(bytes(70 << 20), 1), "TCS": gzip.compress(bytes(70 << 20), 1)}, "more than 128 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_folder_is_refused_with_its_cause(tmp_path, files, words):
    with pytest.raises(ModelError, match=words):
        build(data=folder_of(tmp_path, **files), first_day=FIRST)


def test_real_candles_of_an_index_its_future_and_its_options_are_played_exactly(tmp_path, shared):
    for path in shared("market-data").glob("nifty_*_1min_*"):
        shutil.copy(path, tmp_path)
    model, read = build(data=tmp_path, first_day=FIRST), recordings.read_folder(tmp_path, USUAL_WEEK)
    assert len(read) == 31
    for each in read:
        minutes = model.minutes(each.security, FIRST)
        assert np.transpose(minutes[1:5])[np.isin(minutes.start_s, each.times_s)] == pytest.approx(each.prices)


def test_real_ticks_open_where_they_were_recorded(tmp_path, shared):
    shutil.copy(shared("market-data/ticks/NIFTY50_20210413.csv.gz"), tmp_path)
    day = date(2021, 4, 13)
    minutes = build(data=tmp_path, first_day=day).minutes(NIFTY, day)
    assert (len(minutes.open), minutes.open[0]) == (375, pytest.approx(14_363.7))
    assert 14_250 < minutes.low.min() < minutes.high.max() < 14_550
