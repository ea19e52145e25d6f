"""Sets the market model up with the exchange's own instruments."""

from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from marketdata.calendar import Calendar
from marketdata.calendar_files import shipped_calendar
from marketdata.venues import is_index, price_scale
from sandbox.exchange import recordings
from sandbox.exchange.core import prices
from sandbox.exchange.core.state import SPOT_SCALE, Instrument, State
from sandbox.exchange.demo import universe
from sandbox.exchange.symbols import asset_name
from sandbox.market_model import assets, recorded
from sandbox.market_model import scenario as scenarios
from sandbox.market_model.assets import Asset, Security
from sandbox.market_model.model import MarketModel
from sandbox.market_model.recorded import Recording

_VOLATILITIES = {"CRUDEOIL": 0.35, "GOLD": 0.16, "SILVER": 0.28, "EURINR": 0.08}


def build(seed: int, first_day: date, calendar: Calendar, scenario: str = "", data: str = "") -> MarketModel:
    """`scenario` is a name or a TOML file, and `data` a folder of recordings. Raises `ModelError` for a bad one."""
    script = scenarios.load(scenario) if scenario else scenarios.Scenario()
    moves = [replace(move, symbol=asset_name(move.symbol)) for move in script.moves]
    return MarketModel(seed, first_day, calendar, _assets(), replace(script, moves=moves), _recordings(data))


def first_recorded_day(data: str) -> date:
    """Raises `ModelError` if the folder cannot be played."""
    return recorded.dates(_recordings(data))[0]


def security(state: State, instrument: Instrument) -> Security:
    """An instrument as the model knows it, scaled to the price at which its underlying was listed."""
    name = prices.family(instrument)
    listed = prices.underlying(state, name) or (None if instrument.expiry else instrument)
    if listed is None:
        spot = state.listed_spots.get(name, 0) / SPOT_SCALE
    else:
        spot = listed.listed_price / price_scale(listed.token)
    return Security(
        name,
        instrument.venue,
        instrument.kind,
        state.last_day(instrument),
        instrument.strike / price_scale(instrument.token),
        0 if name == assets.VIX else spot,
        name in prices.INDEX_KEYS or (listed is not None and is_index(listed.token)),
    )


@lru_cache(maxsize=1)
def _recordings(data: str) -> list[Recording]:
    return recordings.read_folder(Path(data), shipped_calendar()) if data else []


def _assets() -> Iterator[Asset]:
    for share in universe.SHARES:
        yield assets.made_up(share.symbol, share.close)
    for index in universe.cash_market():
        if index.members:
            members = {asset_name(key): units for key, units in index.members.items()}
            yield Asset(prices.family(index), index.listed_price / price_scale(index.token), members=members)
    for example in universe.EXAMPLES.values():
        if example.fund == "equity":
            yield Asset(example.symbol, example.close)
        else:
            usual, is_share = assets.made_up(example.symbol, example.close), example.liveliness == 1
            volatility = usual.own_volatility * example.liveliness
            yield usual._replace(beta=usual.beta * is_share, own_volatility=volatility, has_drift=is_share)
    for product in universe.PRODUCTS:
        if product.spot:
            usual = assets.made_up(product.name, product.spot, product.venue)
            yield usual._replace(own_volatility=_VOLATILITIES.get(product.name, usual.own_volatility))
