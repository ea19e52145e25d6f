"""The historical route, imports, adjustments and the sandbox's made-up history."""

import json
from datetime import date
from random import Random

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from common import degradation, redis
from common.clock import SECOND_US, midnight_us
from common.tabular import FileError
from marketdata.candles import forming, persistence, selectors, services
from marketdata.candles.bars import DAY, DAY_S, INTERVALS, Bar, midnight_s, roll_up
from marketdata.candles.files import read_candles
from marketdata.candles.models import Candle, Checkpoint, Gap, Source
from marketdata.loading import delist_expired, load_instruments
from marketdata.models import Instrument
from sandbox.history import ModelSettings, Pricing, modelled
from sandbox.market_model.assets import Security
from tests.marketdata.support import INFY, NOON_US, USDINR, write_dump

pytestmark = pytest.mark.usefixtures("fresh_redis")

NOON_S = NOON_US // SECOND_US
DAY_ONE_S = midnight_s(NOON_S)
CANDLES = [
    ["2026-01-01T12:00:00+0530", 1500.5, 1502, 1500, 1501, 1200, 7],
    ["2026-01-01T12:01:00+0530", 1501, 1503.1, 1499, 1503, 30, 8],
    ["2026-01-01T12:15:00+0530", 1504, 1504, 1504, 1504, 5, 9],
]


@pytest.fixture
def ask(client, authorization, instruments):
    def ask(interval="minute", name=INFY, **query):
        query = {"from": "2026-01-01 09:15:00", "to": "2026-01-01 15:30:00"} | query
        reply = client.get(
            f"/instruments/historical/{name}/{interval}", query, headers={"Authorization": authorization}
        )
        return reply.json()["data"] if reply.status_code == 200 else (reply.status_code, reply.json()["message"])

    return ask


@pytest.fixture
def save(instruments, tmp_path):
    def save(candles, name="NSE:INFY", *options):
        (path := tmp_path / "saved.json").write_text(json.dumps({"status": "success", "data": {"candles": candles}}))
        return call_command("import_candles", name, path, *options)

    return save


def test_imported_candles_come_back_as_kite_gave_them_and_in_every_longer_interval(ask, save):
    assert save(CANDLES) == "3 minute candles of NSE:INFY, from 2026-01-01 12:00:00 to 2026-01-01 12:15:00."
    save(CANDLES[:2])
    assert ask(oi=1) == {"candles": CANDLES}
    assert ask(**{"from": "2026-01-01 12:00:01", "to": "2026-01-01 12:15:00"})["candles"] == [
        c[:6] for c in CANDLES[1:]
    ]
    assert ask("60minute", to="2026-01-01 11:15:00", oi="True")["candles"] == [
        ["2026-01-01T11:15:00+0530", 1500.5, 1503.1, 1499, 1503, 1230, 8]
    ]
    assert ask("day", "NSE:INFY")["candles"] == [["2026-01-01T00:00:00+0530", 1500.5, 1504, 1499, 1504, 1235]]
    assert len(ask(**{"from": "2026-01-01", "to": "2026-01-01"})["candles"]) == 3


def test_a_day_from_a_file_outranks_a_sum_and_longer_candles_serve_their_multiples(ask, save):
    day, quarter = ["2026-01-01T00:00:00+0530", 1, 9, 1, 2, 5000], ["2026-01-01T12:00:00+0530", 1, 3, 1, 2, 4000]
    save([day])
    save(CANDLES)
    save([quarter], "NSE:INFY", "--interval", "15minute")
    assert ask("day")["candles"] == [day]
    assert [candle[5] for candle in ask("30minute")["candles"]] == [4000, 5]
    assert [candle[5] for candle in ask("10minute")["candles"]] == [1230, 5]


def test_a_currency_keeps_its_four_places(ask, save):
    save([candle := ["2026-01-01T00:00:00+0530", 0.1275, 0.13, 0.1225, 0.125, 3]], str(USDINR))
    assert ask("day", USDINR)["candles"] == [candle]


def test_bad_requests_name_their_cause(ask):
    assert ask(to="2026-03-02") == {"candles": []}
    assert ask(to="2026-03-03") == (400, "interval exceeds max limit: 60 days")
    assert ask("day", **{"from": "2020-01-01"}) == (400, "interval exceeds max limit: 2000 days")
    assert ask("day", **{"from": "1970-01-01", "to": "1970-01-02"}) == {"candles": []}
    for query, cause in [
        ({"interval": "2minute"}, "`interval`"),
        ({"to": ""}, "`to` is required"),
        ({"to": "2025-01-01"}, "`from` is after"),
        ({"oi": "2"}, "`oi`"),
        ({"name": "MCX:GOLDM26FEBFUT", "continuous": 1}, "only `day`"),
        *(({"name": name}, "invalid token") for name in ("7", "9" * 10, "9" * 5000, "NSE:%00", "²")),
        *(({"to": to}, "`to` must") for to in ("9999-12-31", "2026-02-30", "2026-01-01 25:00:00", "\0", "now")),
    ]:
        status, message = ask(**query)
        assert (status, cause in message) == (400, True), message


def test_gaps_are_declared_until_an_import_mends_them(ask, save, instruments):
    Gap.objects.create(instrument=instruments["INFY"], since_s=NOON_S + 5, until_s=NOON_S + 70)
    Gap.objects.create(since_s=NOON_S + 4 * 3600, until_s=DAY_ONE_S + DAY_S - 1)
    assert ask()["gaps"] == [["2026-01-01T12:00:05+0530", "2026-01-01T12:01:10+0530"]]
    assert "gaps" not in ask("day")
    # MCX has no evening session on New Year's Day.
    assert ask("day", "MCX:GOLDM26FEBFUT")["gaps"] == [["2026-01-01T16:00:00+0530", "2026-01-01T17:00:00+0530"]]
    save(CANDLES)
    assert "gaps" not in ask()


def test_continuous_days_chain_expired_futures(ask, save, tmp_path):
    futures = [
        (1, "GOLDM26JANFUT", "2026-01-02"),
        (2, "GOLDMX26JANFUT", "2026-01-01"),
        (3, "GOLDM26MARFUT", "2026-03-05"),
    ]
    rows = [f"{n * 256 + 7},{n},{symbol},,0,{expiry},0,1,1,FUT,MCX-FUT,MCX" for n, symbol, expiry in futures]
    load_instruments(write_dump(tmp_path, rows))
    delist_expired(date(2026, 1, 1), date(2026, 1, 3))
    for price, symbol, _ in [*futures, (4, "GOLDM26FEBFUT", "")]:
        save([[f"2026-01-0{day}", price, price, price, price, 1] for day in (1, 2, 5)], f"MCX:{symbol}")
    for continuous, closes in (1, [1, 1, 4]), (0, [4, 4, 4]):
        assert [candle[4] for candle in ask("day", 5127, to="2026-01-09", continuous=continuous)["candles"]] == closes


def test_a_split_restates_earlier_candles_once(ask, save, instruments):
    save([["2026-01-01", 1000, 1000.03, 999.97, 1000, 7, 10], ["2026-01-02", 200, 200, 200, 200, 50, 50]])
    done = [
        services.adjust(instruments["INFY"].id, ex_date=date(2026, 1, 2), old_shares=old, new_shares=new)
        for old, new in ((1, 5), (2, 10))
    ]
    assert done == [True, False]
    candles = ask("day", to="2026-01-02", oi=1)["candles"]
    assert [candle[1:] for candle in candles] == [[200, 200.01, 199.99, 200, 35, 50], [200, 200, 200, 200, 50, 50]]


def test_under_strain_charts_come_from_a_cache(ask, save):
    save(CANDLES[:2])
    redis.blocking_client().set(level := degradation.key(degradation.Level.CACHED_CHARTS), 1)
    assert len(ask(to="2026-01-01 12:00:00")["candles"]) == 1
    save(CANDLES)
    assert len(ask()["candles"]) == 2
    redis.blocking_client().delete(level)
    assert len(ask()["candles"]) == 3


@pytest.mark.parametrize(
    "text",
    [
        ",date,open,high,low,close,volume,oi\n"
        "0,2026-01-01 12:00:00+05:30,1500.5,1502.0,1500,1501.0000000000002,1200.0,7",
        "Timestamp,Open,High,Low,Close,Volume,Open Interest\r\n"
        "2026-01-01T06:30:00.000Z,1500.5,1502,1500,1501,1200,7\r\n",
        '\ufeffDate,Time,Open,High,Low,Close,Volume,OI\n1/1/2026,12:00 PM,"1,500.50",1502,1500,1501,"1,200",7\n,,,,,,,',
        "INFY\ndate;open;high;low;close;volume;oi\n01.01.2026 12:00;1500,5;1502;1500;1501;1200;7",
        json.dumps([dict(zip(("date", "open", "high", "low", "close", "volume", "oi"), CANDLES[0], strict=True))]),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (path := tmp_path / "candles").write_text(text)
    assert read_candles(path, INFY, "minute") == ("minute", [Bar(NOON_S, 150_050, 150_200, 150_000, 150_100, 1200, 7)])


@pytest.mark.parametrize(
    ("candles", "cause"),
    [
        ([], "no candles"),
        (CANDLES[:1], "--interval"),
        ([*CANDLES, [*CANDLES[0][:6], 1]], "Row 4 repeats 2026-01-01 12:00:00"),
        ([["2026-01-01 12:01", 1, 1, 1, 1, 1], ["2026-01-01 12:06", 1, 1, 1, 1, 1]], "No `5minute` candle begins"),
        ([["2026-01-01 03:45", 1, 1, 1, 1, 1], ["2026-01-01 03:46", 1, 1, 1, 1, 1]], "read as IST"),
        ([["02/03/2026", 1, 1, 1, 1, 1]], "day or the month first"),
        ([["2026-01-01", 1, 1, 2, 1, 1]], "below the low"),
        ([["2026-01-01", 1.005, 1, 1, 1, 1]], "decimal places"),
        ([["2026-01-01", float("nan"), 1, 1, 1, 1]], "Row 1 is not"),
        ([{"date": "2026-01-01", "open": 1, "high": 1, "close": 1, "volume": 1, "oi": 1}], "Row 1 is not"),
    ],
)
def test_a_faulty_file_changes_nothing(save, candles, cause):
    with pytest.raises(CommandError, match=cause):
        save(candles)
    assert not Candle.objects.exists()


CELLS = st.sampled_from(
    ["2026-01-01", "9999-12-31 23:59-23:59", "2026-01-01 24:61", "1e99", "\0", "\ud800", 1, -1, None]
)


@given(candles=st.lists(st.lists(CELLS | st.just(1), min_size=5, max_size=8), max_size=3))
def test_any_json_is_read_or_refused(tmp_path_factory, candles):
    (path := tmp_path_factory.getbasetemp() / "any.json").write_text(json.dumps(candles))
    try:
        assert read_candles(path, INFY, None)[0] == "day"
    except FileError as error:
        assert str(error).encode()  # noqa: PT017


def test_kites_own_samples_are_read(shared):
    for name in "historical_minute", "historical_oi":
        path = shared(f"reference/kite-samples/{name}.json")
        interval, bars = read_candles(path, INFY, None)
        candles = json.loads(path.read_text())["data"]["candles"]
        assert (interval, [bar.close / 100 for bar in bars]) == ("minute", [candle[4] for candle in candles])


def priced(security, **terms):
    return Pricing(ModelSettings(1, date(2026, 1, 1), "", ""), False, NOON_US, security, **terms)


@pytest.mark.parametrize(
    ("symbol", "security"),
    [
        ("INFY", Security("INFY", spot=13)),
        ("NIFTY 50", Security("NIFTY", spot=13, is_index=True)),
        ("USDINR26JAN90.125CE", Security("USDINR", "CDS", "CE", date(2026, 1, 28), 90.125)),
        ("GOLDM26FEBFUT", Security("GOLDM", "MCX", "FUT", date(2026, 2, 5), spot=130_000)),
    ],
)
def test_made_up_history_ends_at_the_previous_close_and_its_minutes_make_its_days(instruments, symbol, security):
    instrument, first_s = instruments[symbol], DAY_ONE_S - 10 * DAY_S
    days, minutes = (modelled(instrument, priced(security), length, first_s, NOON_S) for length in (DAY, 1))
    assert (len(days), days[-1].start_s) == (8, DAY_ONE_S - DAY_S)
    assert security.expiry or days[-1].close == 1300
    assert roll_up(minutes, DAY, "NSE") == days
    assert all(0 < bar.low <= min(bar.open, bar.close) <= max(bar.open, bar.close) <= bar.high for bar in minutes)

    services.import_bars(instrument, DAY, days[:1])
    assert modelled(instrument, priced(security), DAY, first_s, NOON_S) == []


def test_made_up_history_is_restated_for_a_split_and_leaves_alone_what_another_model_traded(instruments):
    infy, moving = instruments["INFY"], priced(Security("INFY", spot=1500))
    moving.is_moving, moving.time_us = True, NOON_US + DAY_S * SECOND_US
    before = modelled(infy, moving, DAY, 0, NOON_S + DAY_S)
    assert len(before) > 1400
    assert all(bar.low <= min(bar.open, bar.close) <= max(bar.open, bar.close) <= bar.high for bar in before)

    services.adjust(infy.id, ex_date=date(2026, 1, 2), old_shares=1, new_shares=2)
    moving.scales = ((DAY_ONE_S + DAY_S, 0.5),)
    after = modelled(infy, moving, DAY, 0, NOON_S + DAY_S)
    assert [bar.close for bar in after] == pytest.approx([bar.close / 2 for bar in before], abs=infy.tick)

    moving.since_s = NOON_S
    assert modelled(infy, moving, DAY, 0, NOON_S + DAY_S) == after[:-2] + after[-1:]


def test_only_the_feeds_minutes_of_long_expired_options_are_pruned(instruments):
    def pruned_on(day):
        Checkpoint.objects.update_or_create(engine=0, defaults={"market_time_us": midnight_us(day)})
        services.prune()
        return everything - set(Candle.objects.values_list("instrument__symbol", "minutes", "source"))

    for each in Instrument.objects.all():
        persistence.upsert([(each.id, length, Bar(DAY_ONE_S, 1, 1, 1, 1, 1, 0), 0) for length in (1, DAY)], Source.FEED)
        persistence.upsert([(each.id, 1, Bar(NOON_S, 1, 1, 1, 1, 1, 0), 0)], Source.FILE)
    everything = set(Candle.objects.values_list("instrument__symbol", "minutes", "source"))
    assert pruned_on(date(2027, 1, 27)) == set()
    assert pruned_on(date(2027, 1, 28)) == {("NIFTY26JAN25000CE", 1, Source.FEED)}
    assert {symbol for symbol, *_ in pruned_on(date(2027, 2, 27))} == {"NIFTY26JAN25000CE", "USDINR26JAN90.125CE"}


@pytest.mark.parametrize(("symbol", "venue"), [("INFY", "NSE"), ("GOLDM26FEBFUT", "MCX")])
def test_longer_candles_are_the_sums_of_their_minutes_saved_or_not(instruments, monkeypatch, symbol, venue):
    instrument, chance = Instrument.objects.get(symbol=symbol), Random(1)
    starts = sorted(chance.sample(range(DAY_ONE_S, DAY_ONE_S + 3 * DAY_S, 60), 2000))
    minutes = [Bar(start_s, *(chance.randrange(1, 1000) for _ in range(6))) for start_s in starts]
    stale = Bar(starts[-2], 1, 5000, 0, 1, 1, 1)
    persistence.upsert([(instrument.id, 1, bar, 0) for bar in [*minutes[:-2], stale]], Source.FEED)
    monkeypatch.setattr(forming, "unsaved", lambda tokens: {instrument.token: [(1, bar) for bar in minutes[-2:]]})
    for length, _ in list(INTERVALS.values())[:-1]:
        found = selectors.bars(instrument, length, DAY_ONE_S - DAY_S, DAY_ONE_S + 4 * DAY_S)
        assert found == roll_up(minutes, length, venue)
