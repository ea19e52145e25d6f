"""Lists instruments, making up whatever they came without: a price, a band and a freeze quantity."""

import statistics
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from operator import attrgetter

from marketdata.venues import CASH_VENUES, is_index, price_scale
from sandbox.exchange.config import Config, engine_of
from sandbox.exchange.core import prices
from sandbox.exchange.core.inputs import ListInstruments, Rebase, SetBan
from sandbox.exchange.core.state import SPOT_SCALE, Ban, Instrument
from sandbox.exchange.demo import universe
from sandbox.exchange.demo.pricer import Pricer
from sandbox.exchange.instrument_rows import InstrumentRow
from sandbox.exchange.sequencer import Sequencer
from sandbox.market_model.assets import EQUITY, Security

_FREEZE_QUANTITIES = {
    "NIFTY": 1800,
    "BANKNIFTY": 900,
    "FINNIFTY": 1800,
    "MIDCPNIFTY": 2800,
    "NIFTYNXT50": 600,
    "SENSEX": 1000,
    "BANKEX": 900,
}
_FREEZE_LOTS = {"NFO": 40, "BFO": 40, "CDS": 10_000, "MCX": 10_000}
_CASH_FREEZE_QUANTITY = 10_000_000
_RECORDED_TICK = 5  # a recorded share's tick is no coarser, so that its prices are kept
_SIZES = attrgetter("tick", "lot_size", "listed_multiplier")
# The rupee prices that go with each tick size on NSE.
_PRICE_RANGES = {1: (20, 250), 10: (1_000, 5_000), 50: (5_000, 10_000), 100: (10_000, 20_000), 500: (20_000, 50_000)}


class Lister:
    def __init__(self, sequencer: Sequencer, config: Config, pricer: Pricer | None = None) -> None:
        self._sequencer = sequencer
        self._state = sequencer.state
        self._config = config
        self._pricer = pricer

    def list_own(self) -> None:
        """Add whichever of the exchange's own instruments are missing today."""
        state = self._state
        self._list_own([self._at_first_close(each) for each in universe.cash_market()])
        self._list_own([self._at_first_close(each) for each in self._recorded_listings()])
        spots = {
            product.name: round((product.spot and self._first_close(product.name, product.spot)) * SPOT_SCALE)
            or SPOT_SCALE
            for product in self._products()
            if product.name not in state.spots and self._is_here(product.name)
        }
        self._submit([], spots)
        self._list_contracts(lambda product: self._spot(product.name))
        if universe.IN_BAN not in state.bans and self._is_here(universe.IN_BAN):
            self._sequencer.submit(SetBan(universe.IN_BAN, Ban(state.day)))

    def widen_chains(self) -> None:
        """Adds the strikes that are missing around the present prices."""
        self._list_contracts(self._spot_now, widens=True)

    def _spot_now(self, product: universe.Product) -> float:
        if self._pricer:
            return self._pricer.spot(product.name, product.venue)
        return prices.spot(self._state, product.name, self._state.last_price)

    def _products(self) -> list[universe.Product]:
        return [each._replace(name=self._state.underlyings.get(each.name, each.name)) for each in universe.PRODUCTS]

    def _at_first_close(self, listed: Instrument) -> Instrument:
        """Gives a share or an index the price from which the model starts it, which may be a recording's."""
        name, scale = prices.family(listed), price_scale(listed.token)
        if any(each.name == name for each in self._recorded()):
            listed.tick = min(listed.tick, _RECORDED_TICK)
        listed.listed_price = prices.to_tick(listed, self._first_close(name, listed.listed_price / scale) * scale)
        return listed

    def _first_close(self, name: str, otherwise: float) -> float:
        return (self._pricer and self._pricer.model.first_close(name)) or otherwise

    def _recorded(self) -> list[Security]:
        return self._pricer.model.recorded if self._pricer else []

    def _recorded_listings(self) -> Iterator[Instrument]:
        """A share or an index for each that is recorded, whether or not it is built in."""
        for each in self._recorded():
            if each.market == EQUITY and not each.expiry:
                venue, _, symbol = prices.INDEX_KEYS.get(each.name, f"NSE:{each.name}").partition(":")
                segment = "INDICES" if each.is_index else venue
                token = universe.made_up_token(segment, symbol)
                tick = 1 if each.is_index else _RECORDED_TICK
                yield Instrument(token, venue, symbol, symbol, "EQ", segment, tick, 1, band_percent=20)

    def _recorded_contracts(self, product: universe.Product) -> Iterator[Instrument]:
        state = self._state
        for each in self._recorded():
            if each.name == product.name and each.expiry and each.expiry >= state.day:
                yield universe.contract(product, each.kind, each.expiry, each.strike, state.calendar)

    def _list_contracts(self, spot_of: Callable[[universe.Product], float], *, widens: bool = False) -> None:
        state = self._state
        contracts: dict[str, Instrument] = {}
        for product in self._products():
            if product.name in state.spots:
                usual = universe.contracts(product, state.day, spot_of(product), state.calendar)
                for contract in chain(usual, self._recorded_contracts(product)):
                    contracts.setdefault(contract.key, contract)
        # A weekly contract that a new holiday has moved keeps its symbol, and is not listed again under the new date.
        moved = (each for each in state.instruments.values() if each.own and each.expiry != state.last_day(each))
        series = {(each.name, state.last_day(each)) for each in moved}
        self._list_own([each for each in contracts.values() if (each.name, each.expiry) not in series], widens=widens)

    def _list_own(self, instruments: list[Instrument], *, widens: bool = False) -> None:
        state, missing = self._state, {}
        for instrument in instruments:
            if state.find(instrument.key) is None and self._is_here(prices.family(instrument)):
                while instrument.token in state.instruments or instrument.token in missing:
                    instrument.token += 256
                instrument.own = True
                if instrument.expiry:
                    instrument.lot_size = state.lot_sizes.get(instrument.name, instrument.lot_size)
                missing[instrument.token] = self._completed(instrument, None)
        self._submit(list(missing.values()), {}, widens=widens)

    def load(self, rows: list[InstrumentRow]) -> int:
        """Lists the rows that belong to this engine, and returns how many do."""
        state = self._state
        loaded = [each for each in map(_instrument, rows) if self._is_here(prices.family(each))]
        hints = _spot_hints([each for each in loaded if each.expiry and each.name not in state.spots])
        for name, rupees in hints.items():
            share = prices.underlying(state, name)
            # A price made up before the share's contracts were known gives way to theirs, unless it has been used.
            if share is not None and share.price_made_up and share.token not in state.boards:
                price = prices.to_tick(share, rupees * price_scale(share.token))
                self._sequencer.submit(Rebase(share.token, price, lasting=True))
        # Each group is priced from the ones before it.
        nse = [each for each in loaded if not each.expiry and each.venue == "NSE"]
        other_cash = [each for each in loaded if not each.expiry and each.venue != "NSE"]
        spots = {name: max(round(rupees * SPOT_SCALE), 1) for name, rupees in hints.items()}
        self._submit([], spots)
        for group in (nse, other_cash, [each for each in loaded if each.expiry]):
            news = [each for each in group if not self._is_listed(each)]
            self._submit([self._completed(each, state.find(each.key)) for each in news], {})
        # Whatever lost its token to a loaded instrument comes back under another.
        self.list_own()
        return len(loaded)

    def _is_listed(self, loaded: Instrument) -> bool:
        listed = self._state.instruments.get(loaded.token)
        if listed is None or listed.key != loaded.key:
            return False
        return _SIZES(listed) == _SIZES(loaded)

    def _completed(self, instrument: Instrument, namesake: Instrument | None) -> Instrument:
        if namesake is not None:
            instrument.listed_price, instrument.band_percent = namesake.previous_close, namesake.band_percent
            instrument.open_interest = namesake.open_interest
            instrument.members = namesake.members if is_index(instrument.token) else None
        elif not instrument.listed_price:
            instrument.listed_price, instrument.price_made_up = self._made_up_price(instrument), True
            if self._config.still and not instrument.own:
                instrument.band_percent = 0
        prices.set_previous_close(instrument, instrument.listed_price)
        if instrument.expiry:
            freeze = _FREEZE_QUANTITIES.get(
                instrument.name, _FREEZE_LOTS.get(instrument.venue, 1) * instrument.lot_size
            )
        else:
            freeze = _CASH_FREEZE_QUANTITY
        instrument.freeze_quantity = max(freeze, instrument.lot_size)
        return instrument

    def _made_up_price(self, instrument: Instrument) -> int:
        state, name = self._state, prices.family(instrument)
        if instrument.expiry and instrument.own and self._pricer:
            return prices.to_tick(instrument, self._pricer.previous_close(instrument))
        if instrument.expiry:
            return prices.model_price(instrument, self._spot(name), state.time_us)
        if name in state.spots or (instrument.venue in CASH_VENUES and prices.underlying(state, name)):
            rupees = self._spot(name)
        else:
            lowest, highest = (
                (5_000, 30_000) if is_index(instrument.token) else _PRICE_RANGES.get(instrument.tick, (250, 1_000))
            )
            rupees = _chosen_by(name, lowest, highest)
        return prices.to_tick(instrument, rupees * price_scale(instrument.token))

    def _spot(self, name: str) -> float:
        return prices.spot(self._state, name, prices.previous_close)

    def _is_here(self, family: str) -> bool:
        return engine_of(family, self._config.engines) == self._config.engine

    def _submit(self, instruments: list[Instrument], spots: dict[str, int], *, widens: bool = False) -> None:
        if instruments or spots:
            self._sequencer.submit(ListInstruments(instruments, spots, widens))


def _instrument(row: InstrumentRow) -> Instrument:
    tick, lot_size = row.tick or 1, row.lot_size or 1
    instrument = Instrument(
        row.token, row.exchange, row.symbol, row.name, row.instrument_type, row.segment, tick, lot_size
    )
    instrument.listed_price, instrument.band_percent = row.last_price, 20
    instrument.listed_multiplier = row.multiplier or 1
    if row.expiry is not None and row.exchange not in CASH_VENUES and not is_index(row.token):
        instrument.expiry, instrument.name, instrument.band_percent = row.expiry, row.name or row.symbol, 10
        instrument.strike = row.strike if row.instrument_type in ("CE", "PE") else 0
    return instrument


def _spot_hints(contracts: list[Instrument]) -> dict[str, float]:
    """Each underlying's likely price in rupees: that of its futures, or else the middle of its strikes."""
    futures, strikes = defaultdict(list), defaultdict(list)
    for contract in contracts:
        if contract.strike:
            strikes[contract.name].append(contract.strike / price_scale(contract.token))
        elif contract.listed_price:
            futures[contract.name].append(contract.listed_price / price_scale(contract.token))
    return {
        name: statistics.median_low(futures[name] or strikes[name] or [_chosen_by(name, 250, 1_000)])
        for name in dict.fromkeys(contract.name for contract in contracts)
    }


def _chosen_by(name: str, lowest: int, highest: int) -> int:
    return lowest + zlib.crc32(name.encode()) % (highest - lowest)
