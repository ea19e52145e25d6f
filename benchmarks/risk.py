"""The cost of one check and block, beside `marginism` working out the same portfolios. Needs no servers."""

import argparse
import json
import math
import random
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import partial
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import msgspec

from common.process import tune_garbage_collector
from ledger.charges.calculation import estimate_paise
from ledger.charges.rates import Brokerage, Levies, Plan, Segment, SideRates
from marketdata.contracts import Contract
from risk.margin.account import Margins
from risk.margin.rules import Rules, Situation, micros, risk_of
from risk.margin.terms import Terms, Underlying
from risk.terms import Product, Side

TODAY = date(2026, 11, 9)
EXPIRIES = (date(2026, 11, 17), date(2026, 11, 23), date(2026, 12, 29))
SPREADS = [(near, far) for near in EXPIRIES for far in EXPIRIES if near < far]
SPOT, SCAN_RANGE, SPREAD_CHARGE, LOT, LEGS = 25_000, 2_325, 443, 65, 20
MOVES = (0, 0, 1, 1, -1, -1, 2, 2, -2, -2, 3, 3, -3, -3, 6, -6)  # thirds of the scan range
SPARE_PAISE = 10**14
ROUNDS = 7
LEVIES = Levies(Segment.OPTIONS, *[SideRates(1_500_000, 355_300, 1_000, 30_000, 180_000_000)] * 2)
PLAN = Plan("standard", {Segment.OPTIONS: Brokerage(300_000, 2_000)})


class Listed(NamedTuple):
    expiry: date
    kind: str
    strike: int
    price: Decimal
    delta: Decimal
    losses: list[Decimal]
    value_factor: Decimal = Decimal(1)


Order = tuple[Margins, Terms, Product, Side, int, int]


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench risk", description=__doc__)
    parser.add_argument("--accounts", type=int, default=2_000, help="of each kind")
    parser.add_argument("--write-span", type=Path, metavar="FILE", help="only write a 55 MB SPAN file, to time `load`")
    options = parser.parse_args(argv)
    market = list(_market(range(20_000, 30_001, 50)))
    if options.write_span:
        _write_span(options.write_span, [f"STOCK{number}" for number in range(150)], market)
        return 0

    rng, terms = random.Random(1), _terms(market)
    futures = [at for at, each in enumerate(market) if each.kind == "FUT"]
    near = [at for at, each in enumerate(market) if abs(each.strike - SPOT) < SPOT // 11]
    portfolios = [
        {at: rng.choice((-2, -1, 1, 2)) * LOT for at in (rng.choice(futures), *rng.sample(near, LEGS - 1))}
        for _ in range(options.accounts)
    ]
    accounts = [Margins() for _ in portfolios]
    for account, portfolio in zip(accounts, portfolios, strict=True):
        for at, quantity in portfolio.items():
            account.carry(terms[at], Product.NRML, quantity, 0)
    picks = [(rng.choice(list(portfolio)), rng.choice(list(Side))) for portfolio in portfolios]
    orders = [
        (account, terms[at], Product.NRML, side, LOT, 10_000)
        for account, (at, side) in zip(accounts, picks, strict=True)
    ]
    share = Terms(Contract(257, "NSE", "SHARE", "", "EQ", "NSE", 5, 1, 1, None, 0), "SHARE", intraday_rate=200_000)
    share_orders = [(Margins(), share, Product.MIS, side, 10, 150_000) for _, side in picks]

    marginism = import_module("marginism")
    with tempfile.TemporaryDirectory() as folder:
        _write_span(Path(folder, "bench.spn"), ["NIFTY"], market)
        calculator = marginism.SpanCalculator.from_file(f"{folder}/bench.spn")

    def position(at: int, quantity: int) -> object:
        expiry, kind, strike, *_ = market[at]
        return marginism.Position("NIFTY", kind, quantity=quantity, expiry=f"{expiry:%Y%m%d}", strike=strike)

    theirs = [[position(*leg) for leg in portfolio.items()] for portfolio in portfolios]
    gap = max(
        abs(calculator.calculate(positions).span_margin * 100 - account.breakdown().span)
        for positions, account in zip(theirs, accounts, strict=True)
    )
    if gap > 1:
        print(f"The two engines differ by up to {gap:.0f} paise of SPAN.")
        return 1

    tune_garbage_collector()
    rounds = [
        (
            _check_us(share_orders),
            _check_us(orders),
            _each_us(lambda: [calculator.calculate(positions).total_margin for positions in theirs], len(theirs)),
        )
        for _ in range(ROUNDS)
    ]
    share_us, fo_us, baseline_us = (round(statistics.median(times), 2) for times in zip(*rounds, strict=True))
    print(f"A share: {share_us} µs. {LEGS} F&O legs: {fo_us} µs, and {baseline_us} µs in marginism, with equal SPAN.")
    figures = {"accounts": options.accounts, "share_us": share_us, "fo_us": fo_us, "marginism_us": baseline_us}
    print(json.dumps(figures | {"idle_account_bytes": _idle_bytes(), "ratio": round(baseline_us / fo_us, 2)}))
    return 0


def _check_us(orders: Sequence[Order]) -> float:
    """Times the estimate of charges, the check and the block. The orders are then released, untimed."""

    def check(buy: Side) -> None:
        for account, terms, product, side, quantity, price in orders:
            charges = estimate_paise(LEVIES, PLAN, side is buy, quantity * price)
            if account.try_hold(terms, product, side, quantity, price, SPARE_PAISE - charges) is not None:
                raise RuntimeError("An order was refused.")

    each_us = _each_us(partial(check, Side.BUY), len(orders))
    for account, terms, product, side, quantity, price in orders:
        account.hold(terms, product, side, -quantity, price)
    return each_us


def _each_us(work: Callable[[], object], count: int) -> float:
    started = time.process_time()
    work()
    return (time.process_time() - started) / count * 1e6


def _idle_bytes() -> int:
    tracemalloc.start()
    accounts = [Margins() for _ in range(10_000)]
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size // len(accounts)


def _market(strikes: range) -> Iterator[Listed]:
    for expiry in EXPIRIES:
        width = 100 * math.sqrt((expiry - TODAY).days)
        for kind, strike in (("FUT", 0), *((kind, strike) for kind in ("CE", "PE") for strike in strikes)):
            value = partial(_value, kind, strike, width)
            losses = [
                (value(SPOT) - value(SPOT + move * SCAN_RANGE / 3)) * (0.35 if abs(move) > 3 else 1) for move in MOVES
            ]
            price, delta = Decimal(f"{value(SPOT):.2f}"), Decimal(f"{value(SPOT + 1) - value(SPOT):.4f}")
            yield Listed(expiry, kind, strike, price, delta, [Decimal(f"{loss:.2f}") for loss in losses])


def _value(kind: str, strike: int, width: float, spot: float) -> float:
    """A smooth payoff, which is all that a benchmark needs of an option model."""
    gain = strike - spot if kind == "PE" else spot - strike
    return gain if kind == "FUT" else (gain + math.hypot(gain, width)) / 2


def _terms(market: Sequence[Listed]) -> list[Terms]:
    defaults = msgspec.toml.decode(files("risk").joinpath("defaults.toml").read_bytes())
    rules = Rules(**{name: Decimal(str(value)) for name, _, value in defaults["Rule"]["rows"]})
    spreads = tuple((near, far, micros(Decimal(SPREAD_CHARGE))) for near, far in SPREADS)
    situation = Situation("index", Underlying(micros(Decimal(SPOT)), 0, spreads), 0, TODAY, 5, {}, Decimal(0))
    terms = []
    for at, each in enumerate(market):
        contract = Contract(
            at << 8 | 2, "NFO", f"N{at}", "NIFTY", each.kind, "", 5, LOT, 1, each.expiry, each.strike * 100
        )
        terms.append(Terms(contract, "NFO/NIFTY", TODAY, risk_of(contract, each, situation, rules)))
    return terms


def _write_span(path: Path, names: Sequence[str], market: Sequence[Listed]) -> None:
    def tag(name: str, *content: object) -> str:
        return f"<{name}>{''.join(map(str, content))}</{name}>"

    def tags(**children: object) -> str:
        return "".join(
            tag(name, f"{text:%Y%m%d}" if isinstance(text, date) else text) for name, text in children.items()
        )

    def body(each: Listed) -> str:
        array = tags(r=1) + "".join(tags(a=loss) for loss in each.losses) + tags(d=each.delta)
        return tags(p=each.price, d=each.delta, v=0.17, ra=array)

    futures = "".join(tag("fut", tags(pe=each.expiry), body(each)) for each in market if each.kind == "FUT")
    options = [each for each in market if each.kind != "FUT"]
    series = "".join(
        tag(
            "series",
            tags(pe=day),
            *(tag("opt", tags(o=o.kind[0], k=o.strike), body(o)) for o in options if o.expiry == day),
        )
        for day in EXPIRIES
    )
    contents = {"PHY": tag("phy", tags(p=SPOT)), "FUT": futures, "OOP": series}
    portfolios, definitions = [], []
    for name in names:
        portfolios += [tag(f"{kind.lower()}Pf", tags(pfCode=name, cvf=1), text) for kind, text in contents.items()]
        links = [tag("pfLink", tags(exch="NSE", pfCode=name, pfType=kind)) for kind in contents]
        spreads = [
            tag(
                "dSpread",
                tags(spread=priority, chargeMeth="F", rate=tags(r=1, val=SPREAD_CHARGE)),
                *(tag("pLeg", tags(cc=name, pe=day, rs=side, i=1)) for day, side in zip(days, "AB", strict=True)),
            )
            for priority, days in enumerate(SPREADS, 1)
        ]
        definitions.append(tag("ccDef", tags(cc=name), *links, *spreads))
    clearing = tag("clearingOrg", tag("exchange", tags(exch="NSE"), *portfolios), *definitions)
    path.write_text(tag("spanFile", tags(created=TODAY), tag("pointInTime", tags(date=TODAY), clearing)))
