"""Made-up contract notes, each different from the others, stored as the night's billing would leave them."""

import random
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, time, timedelta

import msgspec
from django.db.models import Max

from accounts.models import Client, User
from common.clock import SECOND_US
from marketdata.hours import moment_us
from risk.vocabulary import Product, Side
from sandbox.population import made_up_details
from settlement.figures import BilledCharges, BilledTrade, NoteFigures, NoteLine, NoteSegment, TradeOrigin
from settlement.models import ContractNote

DAY = date(2026, 11, 16)
SHARES = [("NSE", f"SHARE{number}", f"INE{number:03}X01010", 1, "EQ", Product.CNC) for number in range(1, 41)]
CONTRACTS = [
    ("NFO", "NIFTY26NOVFUT", "", 2, "FUT", Product.NRML),
    *(("NFO", f"NIFTY26NOV{strike}CE", "", 2, "CE", Product.NRML) for strike in range(25000, 25500, 50)),
]


def figures(trades: int, seed: int) -> NoteFigures:
    """About three trades to a security, in shares and derivatives alike."""
    chance = random.Random(seed)
    listed = chance.sample(SHARES + CONTRACTS, min(trades // 3 + 1, len(SHARES + CONTRACTS)))
    times = sorted(moment_us(DAY, time(9, 15)) + chance.randrange(22_000) * SECOND_US for _ in range(trades))
    made = []
    for at_us in times:
        side, quantity, price = chance.choice(list(Side)), chance.randint(1, 500), chance.randrange(10_000, 300_000, 5)
        numbers = {"exchange_order_id": str(chance.randrange(10**15, 10**16)), "trade_number": str(at_us % 999_999_937)}
        terms = (*chance.choice(listed), side, quantity, price, quantity * price)
        made.append(BilledTrade(*terms, placed_us=at_us - SECOND_US, traded_us=at_us, **numbers))  # type: ignore[arg-type]
    segments = {"Equity": "NSE", "Equity derivatives": "NFO"}
    grouped = {name: [trade for trade in made if trade.exchange == venue] for name, venue in segments.items()}
    return NoteFigures(DAY, [_part(name, its) for name, its in grouped.items() if its], made)


def clients(first: int, count: int) -> list[Client]:
    numbers = range(first, first + count)
    users = User.objects.bulk_create(User(username=f"BN{n:05}", email=f"client{n}@clients.example") for n in numbers)
    return Client.objects.bulk_create(
        Client(id=user.username, user=user, name=f"Demo Client {number}", **made_up_details(number)._asdict())
        for number, user in zip(numbers, users, strict=True)
    )


def store(client: Client, note: NoteFigures, supersedes: ContractNote | None = None) -> ContractNote:
    serial = ContractNote.objects.aggregate(last=Max("serial", default=0))["last"] + 1
    return ContractNote.objects.create(
        number=f"2026-27/{serial:08}",
        financial_year=2026,
        serial=serial,
        client=client,
        trade_date=note.trade_date,
        net_paise=note.net_paise,
        supersedes=supersedes,
        data=msgspec.json.encode(note).decode(),
    )


def _part(name: str, trades: Sequence[BilledTrade]) -> NoteSegment:
    by_symbol = defaultdict(list)
    for trade in trades:
        by_symbol[trade.symbol].append(trade)
    lines = [_line(its) for _, its in sorted(by_symbol.items())]
    value = sum(trade.value_paise for trade in trades)
    brokerage = sum(line.buy_brokerage_paise + line.sell_brokerage_paise for line in lines)
    exchange, sebi = value * 307 // 10**7, value // 10**6
    gst = (brokerage + exchange + sebi) * 18 // 100
    charges = BilledCharges(brokerage, value // 10**5 * 100, exchange, sebi, value // 10**6 * 100, igst=gst)
    return NoteSegment(
        name, "2026216", DAY + timedelta(days=1), lines, sum(line.obligation_paise for line in lines), charges
    )


def _line(trades: Sequence[BilledTrade]) -> NoteLine:
    first = trades[0]
    buys, sells = ([trade for trade in trades if trade.side is side] for side in (Side.BUY, Side.SELL))
    bought, sold = (sum(trade.quantity for trade in side) for side in (buys, sells))
    paid, received = (sum(trade.value_paise for trade in side) for side in (buys, sells))
    closing = trades[-1].price if first.kind == "FUT" else 0
    return NoteLine(
        *(first.symbol, first.isin, (first.exchange,), first.token, first.kind, TradeOrigin.MARKET, 1),
        *(bought, paid, sold, received, min(bought, sold) if first.isin else 0),
        *(2000 * len(buys), 2000 * len(sells), closing, received - paid + (bought - sold) * closing),
    )
