"""The simulated traders. Share prices are random walks; the rest follow a share, an index or a made-up spot."""

import math
from itertools import chain
from random import Random

from marketdata.venues import is_index, price_scale
from sandbox.exchange.core import prices
from sandbox.exchange.core.inputs import MovePrice, MoveSpot, Quotation, Rebase
from sandbox.exchange.core.quotes import DEPTH
from sandbox.exchange.core.state import TRADING, Instrument, Stage
from sandbox.exchange.demo.universe import EXAMPLES
from sandbox.exchange.sequencer import Sequencer

STEP_S = 0.25
MAX_ON_DEMAND = 500

_TRADING_SECONDS_A_YEAR = 250 * 22_500
_MARKET_VOLATILITY, _OWN_VOLATILITY, _SPOT_VOLATILITY = 0.14, 0.22, 0.08
# The number of steps between an instrument's quotes.
_SHARE_STEPS, _FOLLOWER_STEPS, _OPTION_STEPS = 2, 4, 16
_LEVEL_RUPEES = 300_000
_TRADE_CHANCE = 0.7


def _most_lots(instrument: Instrument, price: int) -> int:
    """The most that the traders put at one price."""
    lot_value = max(price * instrument.lot_size / price_scale(instrument.token), 1)
    return 20 if instrument.expiry else min(int(_LEVEL_RUPEES / lot_value) + 2, 10_000)


class Traders:
    def __init__(self, sequencer: Sequencer, seed: int) -> None:
        self._sequencer = sequencer
        self._state = sequencer.state
        self._seed = seed
        self._own: tuple[list[int], list[int]] = [], []
        self._own_version = -1
        self._on_demand: dict[int, None] = {}  # the least recently wanted first
        self.scripted: set[int] = set()  # tokens whose prices a recording is setting
        for token in self._state.boards:
            self._remember(token)

    def step(self) -> None:
        """Quotes the instruments that are due.

        The same seed, day and step give the same moves, whatever else trades.
        """
        state = self._state
        years = STEP_S * state.speed / _TRADING_SECONDS_A_YEAR
        market_move = Random(f"{self._seed}:{state.day}:{state.steps // _SHARE_STEPS}").gauss(0, _MARKET_VOLATILITY)
        walked: set[str] = set()
        # Each group draws its own numbers, so that adding to one leaves the others' paths alone.
        usual, examples = self._own_tokens()
        for group, tokens in enumerate((usual, self._on_demand, examples)):
            chance = Random(f"{self._seed}:{state.day}:{state.steps}:{group}")
            for place, token in enumerate(tokens):
                instrument, board = state.instruments.get(token), state.boards.get(token)
                if instrument is None:
                    continue
                steps = (
                    _OPTION_STEPS
                    if instrument.strike
                    else _SHARE_STEPS
                    if instrument.venue == "NSE"
                    else _FOLLOWER_STEPS
                )
                due = board is None or not board.quoted_us or (place + state.steps) % steps == 0
                if due and state.stage(instrument) in TRADING:
                    if instrument.expiry and instrument.name not in walked:
                        walked.add(instrument.name)
                        self._walk_spot(instrument.name, chance, years)
                    move = (market_move + chance.gauss(0, _OWN_VOLATILITY)) * math.sqrt(years * steps)
                    example = EXAMPLES.get(instrument.symbol)
                    self._quote(instrument, chance, move * example.liveliness if example else move)
        self._trade_after_the_close()

    def _trade_after_the_close(self) -> None:
        """Trades with the orders that are waiting in the post-close session."""
        state = self._state
        if any(venue.stage is Stage.POST_CLOSE for venue in state.venues.values()):
            for token, board in list(state.boards.items()):
                if board.book.entries and state.stage(instrument := state.instruments[token]) is Stage.POST_CLOSE:
                    lots = _most_lots(instrument, board.auction_close)
                    self._sequencer.submit(Quotation(token, board.auction_close, 0, [lots, lots]))

    def provide(self, token: int) -> None:
        """Make a market in an instrument that somebody wants, and keep it up for as long as there is room."""
        state = self._state
        instrument, board = state.instruments.get(token), state.boards.get(token)
        if instrument is None or is_index(token):
            return
        tended = instrument.own or token in self._on_demand
        self._remember(token)
        if not (tended and board is not None and board.quoted_us) and state.stage(instrument) in TRADING:
            self._quote(instrument, Random(f"{self._seed}:{token}:{state.steps}"), 0)

    def forget_demand(self) -> None:
        self._on_demand.clear()

    def _remember(self, token: int) -> None:
        if not self._state.instruments[token].own and not is_index(token):
            self._on_demand.pop(token, None)
            self._on_demand[token] = None
            if len(self._on_demand) > MAX_ON_DEMAND:
                del self._on_demand[next(iter(self._on_demand))]

    def _own_tokens(self) -> tuple[list[int], list[int]]:
        """The built-in instruments: the usual ones, and the examples with their contracts."""
        state = self._state
        if self._own_version != state.instruments_version:
            self._own = [], []
            for token, each in state.instruments.items():
                if each.own and not is_index(token):
                    self._own[prices.family(each) in EXAMPLES].append(token)
            self._own_version = state.instruments_version
        return self._own

    def _walk_spot(self, name: str, chance: Random, years: float) -> None:
        state = self._state
        if prices.underlying(state, name) is None:
            moved = state.spots[name] * math.exp(chance.gauss(0, _SPOT_VOLATILITY) * math.sqrt(years))
            self._sequencer.submit(MoveSpot(name, max(round(moved), 1)))

    def _quote(self, instrument: Instrument, chance: Random, move: float) -> None:
        state, token = self._state, instrument.token
        board, scripted = state.boards.get(token), token in self.scripted
        fair = instrument.previous_close if board is None else board.fair_price
        if not scripted:
            model = self._model_price(instrument, state.last_price)
            fair = round(fair * math.exp(move)) if model is None else model + (board.skew if board else 0)
        fair = min(max(fair, instrument.lower_band), instrument.upper_band)
        step = instrument.tick * max(fair // (500 if instrument.strike else 20_000) // instrument.tick, 1)
        most = _most_lots(instrument, fair)
        random = chance.random
        lots = [1 + int(random() * most) for _ in range(2 * DEPTH)]
        take = 0
        if not scripted and random() < _TRADE_CHANCE:
            side = int(random() * 2)
            # The level that is traded against gets that much more, so that the book stays five deep.
            size = 1 + int(random() * most / 2)
            lots[side] += size
            take = size if side else -size
        self._sequencer.submit(Quotation(token, fair, step, lots, take))

    def _model_price(self, instrument: Instrument, price_of: prices.PriceOf) -> int | None:
        """What an instrument is worth, given what it follows. None if it follows nothing."""
        state = self._state
        if instrument.expiry:
            return prices.model_price(instrument, prices.spot(state, instrument.name, price_of), state.time_us)
        leader = state.find(f"NSE:{instrument.symbol}") if instrument.venue == "BSE" else None
        return None if leader is None or is_index(leader.token) else price_of(leader)

    def move(self, instrument: Instrument, price: int, quantity: int = 0, *, hold: bool = False) -> None:
        """Trade an instrument to a price. One that follows another stays as far from its model as this puts it."""
        model = None if is_index(instrument.token) else self._model_price(instrument, self._state.last_price)
        skew = 0 if model is None else price - model
        self._sequencer.submit(
            MovePrice(instrument.token, price, quantity or instrument.lot_size, skew, hold, takes_stops=True)
        )

    def followers(self, leaders: list[Instrument]) -> list[Instrument]:
        """The built-in or traded instruments whose prices follow these leaders."""
        state = self._state
        names = {
            prices.family(leader) for leader in leaders if leader is prices.underlying(state, prices.family(leader))
        }
        known = (state.instruments[token] for token in dict.fromkeys(chain(*self._own_tokens(), state.boards)))
        return [
            each
            for each in known
            if (each.expiry or each.venue == "BSE")
            and prices.family(each) in names
            and not is_index(each.token)
            and each.token not in self.scripted
        ]

    def bring_along(self, leaders: list[Instrument]) -> None:
        """Trade whatever follows these instruments to its model price."""
        state = self._state
        for follower in self.followers(leaders):
            model, board = self._model_price(follower, state.last_price), state.boards.get(follower.token)
            if model is not None and state.stage(follower) is Stage.OPEN:
                skew = board.skew if board else 0
                price = prices.within_band(follower, model + skew)
                if price != state.last_price(follower):
                    self._sequencer.submit(MovePrice(follower.token, price, follower.lot_size, skew, takes_stops=True))

    def rebase(self, instrument: Instrument, price: int) -> None:
        """Make a price the previous close, with bands around it for the instrument and its followers."""
        self._sequencer.submit(Rebase(instrument.token, price))
        for follower in self.followers([instrument]):
            if model := self._model_price(follower, prices.previous_close):
                self._sequencer.submit(Rebase(follower.token, model))
