"""The simulation's instruments, their prices, and an optional corporate action on one share."""

from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace

from marketdata.calendar_files import shipped_calendar
from marketdata.contracts import Contract
from marketdata.corporate_actions import Rebase
from marketdata.hours import moment_us
from marketdata.span import Underlying
from risk.margin.rules import micros
from risk.vocabulary import Name
from sandbox.exchange.core import prices
from sandbox.exchange.core.state import Instrument
from sandbox.rates import Array, MadeUpRates

NEAR, FAR = date(2027, 1, 25), date(2027, 2, 23)  # the two expiries
INDEX, STOCK, OTHER = "NIFTY", "INFY", "TCS"  # the last has no derivatives
SPOTS = {INDEX: 2_500_000, STOCK: 150_000, OTHER: 400_000}
CALENDAR_CHARGE = {INDEX: 0.0175, STOCK: 0.022}  # of the underlying's price

_LOTS = {INDEX: 65, STOCK: 400}
_SERIES = {
    (INDEX, NEAR): ("FUT", "25000CE", "25200CE", "24800PE"),
    (INDEX, FAR): ("FUT",),
    (STOCK, NEAR): ("FUT", "1520CE", "1560CE", "1480PE"),
    (STOCK, FAR): ("FUT", "1500CE", "1600CE"),
}


def _listing() -> list[Contract]:
    listed = [
        Contract(256 * number + 1, "NSE", name, name, "EQ", "NSE", 10, 1, 1, None, 0)
        for number, name in enumerate((STOCK, OTHER), 1)
    ]
    for (name, expiry), endings in _SERIES.items():
        for ending in endings:
            kind, strike = ("FUT", 0) if ending == "FUT" else (ending[-2:], int(ending[:-2]) * 100)
            symbol, token = f"{name}{expiry:%y%b}{ending}".upper(), 256 * (len(listed) + 1) + 2
            segment = "NFO-OPT" if strike else "NFO-FUT"
            listed.append(Contract(token, "NFO", symbol, name, kind, segment, 5, _LOTS[name], 1, expiry, strike))
    return listed


LISTING = _listing()
SHARES = {each.symbol: each for each in LISTING if not each.expiry}


class Action(NamedTuple):
    """A corporate action on STOCK."""

    eve: date
    rebase: Rebase

    @property
    def ex_date(self) -> date:
        return shipped_calendar().next_trading_day(self.eve)

    def touches(self, contract: Contract) -> bool:
        return contract.name == STOCK and (contract.expiry or date.max) >= self.ex_date


class RiskFile(MadeUpRates):
    """A day's SPAN file, from the last closes of the underlyings."""

    def __init__(self, day: date, spots: dict[str, int], contracts: list[Contract]) -> None:
        super().__init__(day)
        self.spots = dict(spots)
        self.charges = {name: round(spots[name] * part) for name, part in CALENDAR_CHARGE.items()}  # paise
        self.underlyings = {
            name: Underlying(micros(Decimal(spots[name]) / 100), 0, ((NEAR, FAR, micros(Decimal(charge) / 100)),))
            for name, charge in self.charges.items()
        }
        self._underlyings = {("NFO", name): (spots[name] / 100, each) for name, each in self.underlyings.items()}
        self.arrays: dict[int, Array] = {
            each.token: self.array(each, Rebase(), set())[0] for each in contracts if each.expiry
        }


@dataclass
class Market:
    """The true market. Prices are paise, by token. A contract that has expired keeps its last price."""

    day: date
    action: Action | None
    closes: dict[int, int] = field(init=False)  # of the day before
    file: RiskFile = field(init=False)

    def __post_init__(self) -> None:
        self.contracts = {each.token: each for each in LISTING}
        self.known: dict[Name, Contract] = {(each.exchange, each.symbol): each for each in LISTING}  # old names too
        self.spots = dict(SPOTS)
        self.prices = {each.token: self.fair_price(each, moment_us(self.day, time(9))) for each in LISTING}
        self.final_spots: dict[str, int] = {}  # at which NEAR expired
        self.moved_contracts: Action | None = None  # the action, once it has changed prices and quantities
        self._is_ex = False
        self._load_files()

    def listed(self, name: str = "") -> list[Contract]:
        """The listed contracts of one underlying, or of all."""
        return [c for c in self.contracts.values() if name in ("", c.name) and (c.expiry or date.max) >= self.day]

    def days_left(self, contract: Contract) -> int:
        """Trading days to expiry, up to 5. It is 0 on the last day, and -1 after it."""
        day, expiry, left = self.day, contract.expiry or date.max, 0
        while day < expiry and left < 5:
            day, left = shipped_calendar().next_trading_day(day), left + 1
        return -1 if expiry < self.day else left

    def fair_price(self, contract: Contract, now_us: int) -> int:
        instrument, spot = as_instrument(contract), self.spots[contract.name]
        return prices.model_price(instrument, spot / 100, now_us) if contract.expiry else spot

    def begin_day(self, day: date) -> None:
        if self.day == NEAR:
            self.final_spots = dict(self.spots)
        self.go_ex(self.day)
        self.day = day
        self._load_files()

    def go_ex(self, closed_day: date) -> None:
        """Restates everything in the new units, if that day was the action's eve. A second call does nothing."""
        action, share = self.action, SHARES[STOCK]
        if action is None or action.eve != closed_day or self._is_ex:
            return
        self._is_ex, rebase = True, action.rebase
        if not rebase.moves_contracts(self.prices[share.token]):
            return
        if self.day == NEAR:
            self.final_spots = dict(self.spots)
        self.moved_contracts = action
        for old in filter(action.touches, self.listed()):
            of_price = rebase._replace(dividend=0) if old.strike else rebase
            for table in (self.prices, self.closes):
                table[old.token] = of_price.price(table[old.token], old.tick)
            if old.expiry:
                strike = old.strike and rebase.price(old.strike, old.tick)
                symbol = rebase.symbol(old.symbol, old.strike, old.tick)
                new = replace(old, symbol=symbol, strike=strike, lot_size=rebase.lot(old.lot_size))
                self.contracts[old.token] = self.known[new.exchange, symbol] = new
        self.spots[STOCK] = self.prices[share.token]
        spots = self.file.spots | {STOCK: self.closes[share.token]}
        self.file = RiskFile(self.day, spots, self.listed())

    def _load_files(self) -> None:
        self.closes = dict(self.prices)
        self.days_to_expiry = {token: self.days_left(each) for token, each in self.contracts.items()}
        self.file = RiskFile(self.day, self.spots, self.listed())


def as_instrument(contract: Contract) -> Instrument:
    """The contract as the exchange lists it, with no price yet."""
    names = contract.exchange, contract.symbol, contract.name, contract.instrument_type, contract.segment
    sizes = contract.tick, contract.lot_size, contract.expiry, contract.strike
    return Instrument(contract.token, *names, *sizes, band_percent=20, freeze_quantity=10**7)
