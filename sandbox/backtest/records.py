"""What a backtest is asked to do, and what it records. Prices are rupees, and times are Unix seconds."""

from datetime import date

import msgspec

# In the folder of the private broker.
PLAN_FILE, RUN_FILE = "plan.json", "run.json"
# Every report charts it.
BENCHMARK = "NSE:NIFTY 50"


class Plan(msgspec.Struct, frozen=True):
    command: list[str]
    days: int
    seed: int
    first_day: date | None
    scenario: str
    data: str
    cash_paise: int
    tick_s: int
    is_daily: bool
    is_strict: bool
    redirect_url: str


class Fill(msgspec.Struct):
    """A trade on a contract note, which may also be an expiry or a delivery."""

    time_s: int
    instrument: str
    quantity: int  # negative for a sale
    price: float
    proceeds_paise: int
    tag: str = ""
    is_trade: bool = True  # made in the market
    charges_paise: int = 0  # its share of the day's
    slippage_paise: int | None = None  # None for an order that rested
    is_intraday: bool = False
    is_delivery: bool = False  # the shares, or the future, that the fill before it has turned a contract into


class Prices(msgspec.Struct):
    """An instrument's price at the end of each minute, on the days that it was held."""

    multiplier: int
    closes: list[tuple[int, float]] = []
    modelled_days: int = 0
    recorded_days: int = 0


class Incident(msgspec.Struct):
    time_s: int
    kind: str
    subject: str
    message: str
    times: int = 1  # that day


class ClosedDay(msgspec.Struct):
    day: date
    end_s: int
    is_counted: bool  # NSE traded, and not MCX alone
    charges_paise: int  # fees and interest too
    peak_margin_paise: int


class Run(msgspec.Struct):
    seed: int
    days: list[ClosedDay] = []
    fills: list[Fill] = []
    prices: dict[str, Prices] = {}
    incidents: list[Incident] = []
    exit_status: int = 0  # of a program that failed
    real_s: float = 0  # from the program's start to the end of the last day
    notes: list[str] = []
