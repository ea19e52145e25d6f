"""NIFTY options' closing prices in NSE's bhavcopies, beside the model's for the same NIFTY and INDIA VIX."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.market_model.days import History
from common.clock import SECOND_US, midnight_us
from common.tabular import FileError, read_rows
from marketdata.calendar import USUAL_WEEK
from sandbox.market_model.assets import NIFTY, Asset, Security
from sandbox.market_model.model import MarketModel
from sandbox.market_model.parameters import Parameters
from sandbox.market_model.recorded import Recording
from sandbox.market_model.scenario import second_of
from sandbox.market_model.sessions import Floats

_AWAY = {"Put 4% out": -0.04, "Put 2% out": -0.02, "Put at the money": -1e-9, "Call 2% out": 0.02, "Call 4% out": 0.04}
HEADINGS = list(_AWAY)
_COLUMNS = ("TradDt", "TckrSymb", "XpryDt", "StrkPric", "OptnTp", "ClsPric", "UndrlygPric", "TtlTradgVol")
_LEAST_LOTS, _LEAST_PREMIUM = 200, 2.0


class ClosingChain(NamedTuple):
    day: date
    spot: float
    closes: dict[Security, float]  # of the options that traded enough to have a price
    recordings: list[Recording]  # NIFTY and INDIA VIX on the day

    def fair_sample(self) -> list[Security]:
        """The options that are out of the money, and worth more than a few ticks."""
        out = (each for each in self.closes if (each.strike > self.spot) == (each.kind == "CE"))
        return [each for each in out if self.closes[each] >= _LEAST_PREMIUM]


def read(folder: Path, history: History) -> list[ClosingChain]:
    chains = []
    for path in folder.rglob("BhavCopy_NSE_FO_*"):
        rows = [row for row in read_rows(path, _COLUMNS) if row.text("TckrSymb") == NIFTY and row.text("OptnTp")]
        if not rows or (day := rows[0].given_date("TradDt")) not in history.dates:
            continue
        closes = {
            Security(NIFTY, "NFO", row.text("OptnTp"), expiry, float(row.number("StrkPric"))): float(
                row.number("ClsPric")
            )
            for row in rows
            if (expiry := row.given_date("XpryDt")) > day and row.number("TtlTradgVol") >= _LEAST_LOTS
        }
        recordings = [_on(day, each) for each in history.recordings]
        chains.append(ClosingChain(day, float(rows[0].number("UndrlygPric")), closes, recordings))
    if not chains:
        raise FileError(f"{folder} has no F&O bhavcopy with NIFTY options, of a day that the daily files have.")
    return sorted(chains, key=lambda each: each.day)


def modelled(chain: ClosingChain, options: list[Security], parameters: Parameters) -> list[float]:
    model = MarketModel(1, chain.day, USUAL_WEEK, [Asset(NIFTY, chain.spot)], None, chain.recordings, parameters)
    return [model.price(each, second_of(chain.day, "15:30")) for each in options]


def errors(chains: list[ClosingChain], parameters: Parameters) -> Floats:
    """The logarithms of the model's premiums over the market's. A rupee is added to each, to quieten the cheapest."""
    pairs = [
        (price, chain.closes[option])
        for chain in chains
        for option, price in zip(chain.fair_sample(), modelled(chain, chain.fair_sample(), parameters), strict=True)
    ]
    ours, theirs = np.log1p(pairs).T
    return np.asarray(ours - theirs)


def median_error(chains: list[ClosingChain], parameters: Parameters) -> float:
    return float(100 * np.expm1(np.median(abs(errors(chains, parameters)))))


def side_by_side(chain: ClosingChain, parameters: Parameters) -> Iterator[list[str]]:
    """A row for each expiry that traded near every one of the strikes."""
    for expiry in sorted({each.expiry for each in chain.closes if each.expiry}):
        options = [_nearest(chain, expiry, away) for away in _AWAY.values()]
        if len(found := [each for each in options if each]) == len(options):
            prices = zip(found, modelled(chain, found, parameters), strict=True)
            yield [
                f"Days left: {(expiry - chain.day).days}",
                *(f"{chain.closes[each]:.1f}, {ours:.1f}" for each, ours in prices),
            ]


def _nearest(chain: ClosingChain, expiry: date, away: float) -> Security | None:
    strike = round(chain.spot * (1 + away), -2)
    option = Security(NIFTY, "NFO", "CE" if away > 0 else "PE", expiry, strike)
    return option if option in chain.closes else None


def _on(day: date, recording: Recording) -> Recording:
    rows = recording.times_s == midnight_us(day) // SECOND_US
    return recording._replace(
        times_s=recording.times_s[rows], prices=recording.prices[rows], volumes=recording.volumes[rows]
    )
