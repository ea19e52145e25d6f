"""Writes a backtest's report, as one HTML page and as a line of JSON."""

import shlex
import statistics
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from django.template.loader import render_to_string

from common.clock import SECOND_US, timestamp_text
from common.money import PAISE_PER_RUPEE, rupees_text
from sandbox.backtest import accounting
from sandbox.backtest.accounting import Curve, Result
from sandbox.backtest.charts import Chart, Dot, chart
from sandbox.backtest.records import BENCHMARK, Plan, Run

MOST_CHARTS = 60
WARNING = "A model market tests how a program behaves. It does not forecast profit."


class Outcome:
    """A run, with its figures worked out."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.curve = accounting.equity_curve(run)
        self.drawdown = accounting.drawdown(self.curve)
        self.days = accounting.by_day(run, self.curve)
        self.pnl_paise = self.curve[-1][1]

    @cached_property
    def figures(self) -> dict[str, Any]:
        run = self.run
        paise = {
            "pnl": self.pnl_paise,
            "charges": sum(day.charges_paise for day in run.days),
            "slippage": sum(day.slippage_paise for day in self.days),
            "max_drawdown": -min(paise for _, paise in self.drawdown),
            "peak_margin": max(day.peak_margin_paise for day in run.days),
        }
        return {
            "days": sum(day.is_counted for day in run.days),
            "trades": sum(day.trades for day in self.days),
            **{name: amount / PAISE_PER_RUPEE for name, amount in paise.items()},
            "rejections": sum(each.times for each in run.incidents if each.kind in ("Refused", "Rejected")),
            "square_offs": sum(each.kind == "Square-off" for each in run.incidents),
        }


def summary(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Returns the last line of output. Of several runs, it has the means, the spread, and each run's own figures."""
    first = outcomes[0]
    shared: dict[str, Any] = {"seed": first.run.seed, "first_day": first.run.days[0].day}
    shared["exit_status"] = outcomes[-1].run.exit_status
    shared["seconds"] = round(sum(each.run.real_s for each in outcomes), 1)
    if len(outcomes) == 1:
        return first.figures | shared
    means = {name: round(statistics.mean(each.figures[name] for each in outcomes), 2) for name in first.figures}
    pnls = [each.figures["pnl"] for each in outcomes]
    spread = {"min": min(pnls), "median": statistics.median(pnls), "max": max(pnls), "stdev": statistics.stdev(pnls)}
    runs = [{"seed": each.run.seed} | each.figures for each in outcomes]
    return means | shared | {"spread": {name: round(value, 2) for name, value in spread.items()}, "runs": runs}


def page(plan: Plan, outcomes: Sequence[Outcome]) -> str:
    """Of several runs, the page shows the spread, and then the worst run or the one that failed."""
    shown = min(outcomes, key=lambda each: (not each.run.exit_status, each.pnl_paise))
    run, instruments = shown.run, accounting.by_instrument(shown.run)
    charted = sorted(instruments, key=lambda name: -abs(instruments[name].net_paise))[:MOST_CHARTS]
    held = accounting.open_positions(run)
    context = {
        "plan": plan,
        "command": shlex.join(plan.command),
        "cash": rupees_text(plan.cash_paise),
        "warning": WARNING,
        "run": run,
        "first_day": run.days[0].day,
        "last_day": run.days[-1].day,
        "figures": _as_text(shown.figures),
        "spread": _spread(outcomes) if len(outcomes) > 1 else None,
        "equity": _money_chart([shown.curve], 240),
        "drawdown": _money_chart([shown.drawdown], 130),
        "benchmark": (BENCHMARK, chart([run.prices[BENCHMARK].closes], _price, 160)),
        "days": [
            _row(f"{day.day:%a %d %b %Y}", result, rupees_text(day.peak_margin_paise))
            for day, result in zip(run.days, shown.days, strict=True)
        ],
        "tags": [_row(tag or "(no tag)", result) for tag, result in sorted(accounting.by_tag(run).items())],
        "instruments": [
            _row(name, result, f"{_source(run, name)}{f', {held[name]:+} open' if name in held else ''}")
            for name, result in instruments.items()
        ],
        "incidents": [(_moment(each.time_s), each) for each in run.incidents],
        "fills": [(name, rupees_text(instruments[name].net_paise), _fills_chart(run, name)) for name in charted],
        "uncharted": len(instruments) - len(charted),
    }
    return render_to_string("sandbox/backtest.html", context)


def _spread(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    figures = summary(outcomes)
    return {
        "figures": {name: _rupees(value) for name, value in (figures["spread"] | {"mean": figures["pnl"]}).items()},
        "winners": sum(each.pnl_paise > 0 for each in outcomes),
        "chart": _money_chart([each.curve for each in outcomes], 240),
        "runs": [(each.run.seed, _as_text(each.figures)) for each in outcomes],
    }


def _as_text(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: _rupees(value) if isinstance(value, float) else value for name, value in figures.items()}


def _row(name: str, result: Result, more: str = "") -> tuple[object, ...]:
    amounts = result.gross_paise, result.charges_paise, result.net_paise, result.slippage_paise
    return name, result.trades, *map(rupees_text, amounts), more


def _source(run: Run, name: str) -> str:
    prices = run.prices[name]
    if prices.recorded_days and prices.modelled_days:
        return f"Recorded on {prices.recorded_days} of {prices.recorded_days + prices.modelled_days} days"
    return "Recorded" if prices.recorded_days else "Model"


def _money_chart(curves: Sequence[Curve], height: int) -> Chart:
    # Each begins at nothing, a second before its first point.
    return chart([[(curve[0][0] - 1, 0), *curve] for curve in curves], lambda paise: rupees_text(round(paise)), height)


def _fills_chart(run: Run, name: str) -> Chart:
    dots = []
    for fill in run.fills:
        if fill.instrument == name:
            kind = "settled" if not fill.is_trade else "bought" if fill.quantity > 0 else "sold"
            title = f"{_moment(fill.time_s)}: {kind} {abs(fill.quantity)} at {_price(fill.price)} {fill.tag}"
            dots.append(Dot(fill.time_s, fill.price, kind, title))
    return chart([run.prices[name].closes], _price, 180, dots)


def _rupees(amount: float) -> str:
    return rupees_text(round(amount * PAISE_PER_RUPEE))


def _price(rupees: float) -> str:
    return f"{rupees:,.4f}".rstrip("0").rstrip(".")


def _moment(time_s: int) -> str:
    return timestamp_text(time_s * SECOND_US)
