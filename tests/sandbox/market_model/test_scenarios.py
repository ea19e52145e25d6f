"""The built-in scenarios, and those in a user's file."""

import msgspec
import numpy as np
import pytest

from sandbox.exchange.faults import Fault
from sandbox.market_model import scenario
from sandbox.market_model.assets import Security
from sandbox.market_model.errors import ModelError
from sandbox.market_model.scenario import second_of
from tests.sandbox.market_model.support import (
    INFY,
    MONDAY,
    NIFTY,
    TUESDAY,
    VIX,
    WEDNESDAY,
    at,
    build,
    straddle_profit,
    whole_day,
)

SEEDS = pytest.mark.parametrize("seed", [1, 2, 3])
OWN = """
description = "TCS reports"

[[move]]
day = 2
symbol = "nse:tcs"
percent = { "10:00" = 5, "9:15" = 2 }
"""


def percents(model, security, day=MONDAY):
    return 100 * (whole_day(model, security, day) / model.previous_close(security, day) - 1)


@SEEDS
def test_a_crash_ruins_a_short_straddle_without_halting_the_market(seed):
    model = build(seed, "crash")
    profit, premium = straddle_profit(model, MONDAY, TUESDAY)
    assert profit < -3 * premium
    assert percents(model, NIFTY)[:1800].min() > -2.5
    assert -10 < percents(model, NIFTY).min() <= -7.49
    assert at(model, VIX, "09:15", TUESDAY) > 25
    assert model.previous_close(NIFTY, TUESDAY) == pytest.approx(25_000 * 0.935)


@SEEDS
def test_the_other_scenarios_do_what_they_say(seed):
    for name, gap in ("gap up", 3), ("gap_down", -3):
        assert percents(build(seed, name), NIFTY, TUESDAY)[0] == pytest.approx(gap)
    assert percents(build(seed, "trend"), NIFTY, WEDNESDAY)[-1] == pytest.approx(1)
    chop = percents(build(seed, "chop"), NIFTY, WEDNESDAY)
    assert (chop.min() < -0.44, chop.max() > 0.49, round(chop[-1], 6)) == (True, True, 0)
    pinned = whole_day(build(seed, "expiry-pin"), NIFTY, TUESDAY)
    assert pinned[-1] == pytest.approx(round(pinned[0] / 50) * 50)
    spike = build(seed, "volatility-spike")
    assert (at(spike, VIX, "12:00"), straddle_profit(spike, MONDAY, TUESDAY)[0] < 0) == (pytest.approx(28), True)
    assert -15 < percents(build(seed, "circuit-halt"), NIFTY)[: 2 * 3600].min() < -10
    assert (percents(build(seed, "locked-share"), INFY)[85 * 60 :] < -10).all()


def test_a_bad_day_for_the_lines_is_faults_that_the_exchange_knows_and_leaves_prices_alone():
    model = build(scenario="bad-lines")
    faults = model.faults(MONDAY)
    assert len({msgspec.convert(each.fault, Fault).kind for each in faults}) == 6
    assert faults[0][:2] == (second_of(MONDAY, "09:15"), second_of(MONDAY, "09:45"))
    assert model.faults(TUESDAY) == []
    assert np.array_equal(whole_day(model, INFY), whole_day(build(), INFY))


@pytest.mark.parametrize("saved", [OWN, "\ufeff" + OWN.replace("\n", "\r\n")])
def test_a_users_own_file_moves_one_share_and_leaves_the_index_alone(tmp_path, saved):
    (tmp_path / "own.toml").write_bytes(saved.encode())
    model = build(scenario=tmp_path / "own.toml")
    assert percents(model, Security("TCS"), TUESDAY)[[0, 45 * 60, -1]] == pytest.approx([2, 5, 5])
    assert np.array_equal(whole_day(model, NIFTY, TUESDAY), whole_day(build(), NIFTY, TUESDAY))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (OWN.replace("percent", "percents"), "unknown field `percents`"),
        (OWN.replace("10:00", "25:00"), r"move\[0\].percent"),
        (OWN.replace("= 5", "= nan"), r"move\[0\].percent"),
        (OWN.replace("= 5", "= -100"), ">= -90"),
        (OWN.replace("nse:tcs", "TSC"), "cannot move 'TSC'"),
        (OWN.replace("]]", "]"), "line 4"),
        ('[[fault]]\nkind = "slow_ack"\nat = "10:00"\nuntil = "9:30"', "`until` must be later"),
        ("#" * (scenario.MAX_BYTES + 1), "longer than 64 KB"),
        (OWN.replace("10:00", "1:00"), "no market trades at 1:00"),
        (OWN + OWN[OWN.index("[[") :], "moves TCS twice on day 2"),
        (OWN[: OWN.index("percent")], "a move needs `percent`"),
        ("", r"has no `\[\[move"),
        (OWN.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, words):
    (tmp_path / "bad.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ModelError, match=words):
        build(scenario=tmp_path / "bad.toml")


def test_an_unknown_name_is_answered_with_the_known_ones():
    with pytest.raises(ModelError, match=r"no scenario 'crush'.*chop, circuit-halt, crash"):
        build(scenario="crush")
