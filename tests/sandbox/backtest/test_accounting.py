"""A run's profit, as worked examples and as totals that must agree."""

from datetime import date

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sandbox.backtest import accounting, report
from sandbox.backtest.records import BENCHMARK, ClosedDay, Fill, Incident, Plan, Prices, Run

DAY_S = 86_400
OPEN_S = 1_799_034_300  # 2027-01-04 09:15


def fill(minute, quantity, price, tag="", charges=0, name="NSE:INFY"):
    return Fill(OPEN_S + 60 * minute, name, quantity, price, round(-quantity * price * 100), tag, True, charges)


def run_of(fills, closes, days=1, seed=1, fees=0):
    ends = [OPEN_S + 53_099 + number * DAY_S for number in range(days)]
    closed = []
    for number, end_s in enumerate(ends):
        charges = [each.charges_paise for each in fills if end_s - DAY_S < each.time_s <= end_s]
        closed.append(ClosedDay(date(2027, 1, 4 + number), end_s, True, sum(charges) if charges else fees, 0))
    prices = Prices(1, [(OPEN_S + 60 * minute + 59, price) for minute, price in closes])
    return Run(seed, closed, fills, dict.fromkeys({BENCHMARK, *(each.instrument for each in fills)}, prices))


def test_a_position_held_overnight_counts_at_each_close():
    run = run_of(
        [fill(0, 10, 100, charges=500), fill(1441, -4, 95, charges=300)], [(1, 110), (1440, 90), (1500, 99)], 2
    )
    curve = accounting.equity_curve(run)
    assert [day.net_paise for day in accounting.by_day(run, curve)] == [100_00 - 500, -(4 * 15 + 6 * 11) * 100 - 300]
    assert min(paise for _, paise in accounting.drawdown(curve)) == -200_00
    assert accounting.open_positions(run) == {"NSE:INFY": 6}


def test_profit_and_the_costs_of_closing_go_to_the_tag_that_opened():
    fills = [fill(0, 10, 100, "a"), fill(1, 10, 110, "b"), fill(2, -25, 120, "stop", charges=250)]
    results = accounting.by_tag(run_of(fills, [(3, 121)]))
    assert {tag: (each.gross_paise, each.charges_paise) for tag, each in results.items()} == {
        "a": (200_00, 100),
        "b": (100_00, 100),
        "stop": (-5_00, 50),
    }


def test_intraday_trades_do_not_close_an_investment_unless_they_were_converted():
    def gross(*scalps):
        fills = [fill(0, 100, 1400, "invest"), *(replace(each, is_intraday=True) for each in scalps)]
        return {tag: each.gross_paise // 100 for tag, each in accounting.by_tag(run_of(fills, [(9, 1600)])).items()}

    assert gross(fill(1, 100, 1500, "scalp"), fill(2, -100, 1490, "scalp")) == {"invest": 20_000, "scalp": -1000}
    assert gross(fill(1, -100, 1500, "scalp"), fill(2, 100, 1490, "scalp")) == {"invest": 20_000, "scalp": 1000}
    assert gross(fill(1, -100, 1500, "scalp")) == {"invest": 10_000}


def test_shares_that_a_put_delivers_count_at_their_own_price_under_the_puts_tag():
    put = "NFO:INFY27JAN1500PE"
    exercise, delivery = (replace(each, is_trade=False) for each in (fill(800, 400, 0, name=put), fill(800, 400, 1500)))
    run = run_of([fill(0, -400, 20, "wheel", name=put), exercise, replace(delivery, is_delivery=True)], [(374, 1400)])
    run.prices[put] = Prices(1, [(OPEN_S + 22_499, 100)])
    assert accounting.equity_curve(run)[-1][1] == -32_000_00
    assert {tag: each.net_paise for tag, each in accounting.by_tag(run).items()} == {"wheel": -32_000_00}
    assert accounting.by_instrument(run)["NSE:INFY"].net_paise == -40_000_00


def test_a_fee_on_a_day_with_no_trade_is_a_loss():
    assert accounting.equity_curve(run_of([], [], days=2, fees=118))[-1][1] == -236


PRICES = st.integers(1, 40_000).map(lambda ticks: ticks / 20)
QUANTITIES = st.integers(-50, 50).filter(bool)
FILLS = st.tuples(
    st.integers(0, 1800), QUANTITIES, PRICES, st.sampled_from("ab"), st.integers(0, 999), st.sampled_from("XY")
).map(lambda terms: fill(*terms))
KINDS = st.fixed_dictionaries(dict.fromkeys(("is_trade", "is_intraday", "is_delivery"), st.booleans()))


@given(st.lists(st.tuples(FILLS, KINDS), max_size=12), st.dictionaries(st.integers(0, 1800), PRICES, max_size=6))
def test_days_tags_and_instruments_add_up_to_the_same_paisa(trades, closes):
    fills = sorted((replace(each, **kind) for each, kind in trades), key=lambda each: each.time_s)
    run = run_of(fills, sorted(closes.items()), days=2)
    curve = accounting.equity_curve(run)
    for results in (
        accounting.by_day(run, curve),
        accounting.by_tag(run).values(),
        accounting.by_instrument(run).values(),
    ):
        assert sum(each.net_paise for each in results) == curve[-1][1]
        assert sum(each.trades for each in results) == sum(each.is_trade for each in fills)


def test_several_runs_show_their_spread_and_the_worst_and_text_stays_text():
    runs = [run_of([fill(0, 1, 100, "<b>tag")], [(1, 100 + gain)], seed=seed) for seed, gain in enumerate((30, -20, 5))]
    runs[1].incidents.append(Incident(OPEN_S, "Refused", "GET /<i>", "<script>", times=3))
    outcomes = [*map(report.Outcome, runs)]
    summary = report.summary(outcomes)
    assert (summary["pnl"], summary["spread"]) == (5, {"min": -20, "median": 5, "max": 30, "stdev": 25})
    assert [each["rejections"] for each in summary["runs"]] == [0, 3, 0]

    page = report.page(Plan(["python", "<u>.py"], 1, 0, None, "", "", 1000_00, 5, False, False, ""), outcomes)
    assert "worst run: seed 1" in page
    assert "&lt;b&gt;tag" in page
    assert not [text for text in ("<b>tag", "<i>", "<u>", "<script", "src=", "href=") if text in page]
