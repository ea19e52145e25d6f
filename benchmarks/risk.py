"""The cost of one check and block in the RMS, beside `marginism` working out the same portfolios. Needs no servers."""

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
from typing import Any, NamedTuple

import msgspec

from common.process import tune_garbage_collector
from ledger.balances import Balances
from ledger.charges.rates import Brokerage, Levies, Plan, Segment, SideRates
from marketdata.contracts import Contract
from marketdata.feed.packets import Quote
from marketdata.span import Underlying
from orders.model.account import Account, StoredAccount
from orders.model.records import Day, Order, Validity, Variety
from risk.limits import Profile
from risk.margin.risk_parameters import RiskParameters
from risk.margin.rules import MarginContext, Rules, micros, risk_of
from risk.vocabulary import Product, Side
from rms.engine import checks
from rms.engine.engine_state import EngineState

TODAY = date(2026, 11, 9)
EXPIRIES = (date(2026, 11, 17), date(2026, 11, 23), date(2026, 12, 29))
SPREADS = [(near, far) for near in EXPIRIES for far in EXPIRIES if near < far]
SPOT, SCAN_RANGE, SPREAD_CHARGE, LOT, LEGS = 25_000, 2_325, 443, 65, 20
MOVES = (0, 0, 1, 1, -1, -1, 2, 2, -2, -2, 3, 3, -3, -3, 6, -6)  # thirds of the scan range
# Enough for every order, and too little for the check to skip marking the positions to market.
SHARE_CASH_PAISE, FO_CASH_PAISE = 25_000_00, 60_00_000_00
ROUNDS = 7
LEVIES = Levies(Segment.OPTIONS, *[SideRates(1_500_000, 355_300, 1_000, 30_000, 180_000_000)] * 2)
CHARGED: dict[str, Any] = {"carried_levies": LEVIES, "intraday_levies": LEVIES}
PROFILE = Profile(Plan("standard", {Segment.OPTIONS: Brokerage(300_000, 2_000)}))


class Listed(NamedTuple):
    expiry: date
    kind: str
    strike: int
    price: Decimal
    delta: Decimal
    losses: list[Decimal]
    value_factor: Decimal = Decimal(1)


Check = tuple[Account, RiskParameters, Order, Quote]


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
    share = RiskParameters(
        Contract(257, "NSE", "SHARE", "", "EQ", "NSE", 5, 1, 1, None, 0),
        "S",
        isin="S",
        intraday_rate=200_000,
        **CHARGED,
    )
    prices = {each.contract.token: int(listed.price * 100) or 5 for each, listed in zip(terms, market, strict=True)}
    quotes = {token: Quote(token, 0, price, price) for token, price in (prices | {257: 150_000}).items()}
    books = EngineState(quotes.get, Day(TODAY, TODAY, 0), {})
    accounts, orders, share_orders = [], [], []
    for portfolio in portfolios:
        side, held = rng.choice(list(Side)), {terms[at]: quantity for at, quantity in portfolio.items()}
        accounts.append(_account(FO_CASH_PAISE, held, Product.NRML, quotes))
        orders.append(_check(accounts[-1], rng.choice(list(held)), Product.NRML, side, LOT, quotes))
        trader = _account(SHARE_CASH_PAISE, {share: 5}, Product.MIS, quotes)
        share_orders.append(_check(trader, share, Product.MIS, side, 10, quotes))

    marginism = import_module("marginism")
    with tempfile.TemporaryDirectory() as folder:
        _write_span(Path(folder, "bench.spn"), ["NIFTY"], market)
        calculator = marginism.SpanCalculator.from_file(f"{folder}/bench.spn")

    def position(at: int, quantity: int) -> object:
        expiry, kind, strike, *_ = market[at]
        return marginism.Position("NIFTY", kind, quantity=quantity, expiry=f"{expiry:%Y%m%d}", strike=strike)

    theirs = [[position(*leg) for leg in portfolio.items()] for portfolio in portfolios]
    gap = max(
        abs(calculator.calculate(positions).span_margin * 100 - account.portfolio.margins.breakdown().span)
        for positions, account in zip(theirs, accounts, strict=True)
    )
    if gap > 1:
        print(f"The two engines differ by up to {gap:.0f} paise of SPAN.")
        return 1

    tune_garbage_collector()
    rounds = [
        (
            _check_us(books, share_orders),
            _check_us(books, orders),
            _each_us(lambda: [calculator.calculate(positions).total_margin for positions in theirs], len(theirs)),
        )
        for _ in range(ROUNDS)
    ]
    share_us, fo_us, baseline_us = (round(statistics.median(times), 2) for times in zip(*rounds, strict=True))
    print(f"A share: {share_us} µs. {LEGS} F&O legs: {fo_us} µs, and {baseline_us} µs in marginism, with equal SPAN.")
    figures = {"accounts": options.accounts, "share_us": share_us, "fo_us": fo_us, "marginism_us": baseline_us}
    print(json.dumps(figures | {"idle_account_bytes": _idle_bytes(), "ratio": round(baseline_us / fo_us, 2)}))
    return 0


def _account(cash_paise: int, held: dict[RiskParameters, int], product: Product, quotes: dict[int, Quote]) -> Account:
    account = Account(StoredAccount("AB0001", Balances(cash_paise, []), profile=PROFILE), {}, TODAY)
    for terms, quantity in held.items():
        trade = (Side.BUY if quantity > 0 else Side.SELL, abs(quantity), quotes[terms.contract.token].last_price)
        account.portfolio.margins.book(terms, product, *trade)
        account.portfolio.position(terms, product).book(*trade)
    return account


def _check(
    account: Account, terms: RiskParameters, product: Product, side: Side, quantity: int, quotes: dict[int, Quote]
) -> Check:
    quote = quotes[terms.contract.token]
    what = (*terms.name, quote.token, side, product, Validity.DAY, "", 0, quantity, quote.last_price, quote.last_price)
    return account, terms, Order(0, account.client_id, 0, False, "", Variety.REGULAR, *what, 0), quote


def _check_us(books: EngineState, orders: Sequence[Check]) -> float:
    """Times the band, the limits, the charges, the open loss, the margin and the block. Releasing it is untimed."""

    def check() -> None:
        for account, terms, order, quote in orders:
            is_exit = order.quantity <= account.portfolio.closable(terms, order.product, order.side)
            if objection := (
                checks.market_rejection(books, order.exchange, order.price, quote)
                or checks.limits_rejection(books, account, terms, order, quote, is_exit=is_exit)
                or account.try_hold(order, terms, order.quantity, order.worst_price, books.prices)
            ):
                raise RuntimeError(objection.message)

    each_us = _each_us(check, len(orders))
    for account, terms, order, _ in orders:
        account.set_hold(order, terms, 0, 0)
    return each_us


def _each_us(work: Callable[[], object], count: int) -> float:
    started = time.process_time()
    work()
    return (time.process_time() - started) / count * 1e6


def _idle_bytes() -> int:
    tracemalloc.start()
    accounts = [Account(StoredAccount(f"AB{n:04}", Balances(10**7 + n, [])), {}, TODAY) for n in range(10_000)]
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


def _terms(market: Sequence[Listed]) -> list[RiskParameters]:
    defaults = msgspec.toml.decode(files("risk").joinpath("defaults.toml").read_bytes())
    rules = Rules(**{name: Decimal(str(value)) for name, _, value in defaults["Rule"]["rows"]})
    spreads = tuple((near, far, micros(Decimal(SPREAD_CHARGE))) for near, far in SPREADS)
    situation = MarginContext("index", Underlying(micros(Decimal(SPOT)), 0, spreads), 0, TODAY, 5, {})
    terms = []
    for at, each in enumerate(market):
        contract = Contract(
            at << 8 | 2, "NFO", f"N{at}", "NIFTY", each.kind, "", 5, LOT, 1, each.expiry, each.strike * 100
        )
        terms.append(RiskParameters(contract, "NFO/NIFTY", TODAY, risk_of(contract, each, situation, rules), **CHARGED))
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
