"""The simulated traders of a market whose prices move only when told. A still market's make no books."""

from collections.abc import Collection, Iterable, Mapping

from marketdata.venues import is_index, price_scale
from sandbox.exchange.core import prices
from sandbox.exchange.core.inputs import Mark, MovePrice, Quotation, Rebase, SetStage, Tick
from sandbox.exchange.core.quotes import DEPTH
from sandbox.exchange.core.state import TRADING, Instrument, Stage
from sandbox.exchange.sequencer import Sequencer

STEP_S = 0.25

_LEVEL_RUPEES = 300_000
# Behind the levels that a quote shows: how many steps from the best price, and how many times a usual level's size.
_DEEP_LEVELS = ((6, 4), (10, 16), (20, 64))

Ranges = Mapping[int, tuple[float, float]]


def usual_lots(instrument: Instrument, price: int) -> int:
    """The most that the traders usually put at one price."""
    lot_value = max(price * instrument.lot_size / price_scale(instrument.token), 1)
    return 20 if instrument.expiry else min(int(_LEVEL_RUPEES / lot_value) + 2, 10_000)


def ladder(instrument: Instrument, bid: int, step: int, lots: list[int], *, is_deep: bool) -> list[tuple[int, int]]:
    """The traders' orders as prices and lots, which are negative for an offer. `lots` alternates bids and offers."""
    sizes = [(place // 2, size if place % 2 == 0 else -size) for place, size in enumerate(lots)]
    if is_deep:
        usual = usual_lots(instrument, bid)
        sizes += [(away, way * times * usual) for away, times in _DEEP_LEVELS for way in (1, -1)]
    return [(bid - away * step if size > 0 else bid + (away + 1) * step, size) for away, size in sizes]


class Traders:
    def __init__(self, sequencer: Sequencer) -> None:
        self._sequencer = sequencer
        self._state = sequencer.state
        self.scripted: set[int] = set()  # tokens whose prices a recording is setting
        self.played: set[int] = set()  # and all that one has set since the last reset

    def provide(self, token: int) -> None:
        """Fills an instrument's book, for an order that has arrived."""
        if (instrument := self._state.instruments.get(token)) and not self._state.still:
            self._hold_steady(instrument)

    def look(self, tokens: Iterable[int]) -> bool:
        """Brings these instruments' quotes up to date. Returns whether any has changed."""
        state, seq = self._state, self._state.seq
        for instrument in () if state.still else filter(None, map(state.instruments.get, tokens)):
            if not ((board := state.boards.get(instrument.token)) and board.quoted_us):
                self._hold_steady(instrument)
        return state.seq != seq

    def step(self, needed: Collection[int], wanted: Collection[int] = (), *, is_due: bool = False) -> None:
        """Quotes all that is `needed`, and those of the `wanted` and the usual instruments whose turn it is, or all."""
        self.look([*needed, *wanted])

    def next_touch_us(self, until_us: int, ranges: Ranges) -> int:
        """The first time, up to `until_us`, at which a price reaches a member's order or an end of its range."""
        return until_us

    def pass_time(self, time_us: int) -> None:
        """Moves the market on to a time that is no later than the next touch."""
        self._sequencer.submit(Tick(), time_us)

    def prepare_for(self, changes: list[SetStage]) -> None:
        """Does what must come just before venues change their stages."""

    def forget_demand(self) -> None:
        self.played.clear()

    def trade_after_the_close(self) -> None:
        """Trades with the orders that are waiting in the post-close session."""
        state = self._state
        if not state.still and any(venue.stage is Stage.POST_CLOSE for venue in state.venues.values()):
            for token, board in list(state.boards.items()):
                if board.book.entries and state.stage(instrument := state.instruments[token]) is Stage.POST_CLOSE:
                    lots = usual_lots(instrument, board.auction_close)
                    self._sequencer.submit(Quotation(token, board.auction_close, 0, [lots, lots]))

    def _hold_steady(self, instrument: Instrument) -> None:
        """Quotes a book a tick wide, whose best bid is the price that the instrument was last given."""
        if not is_index(instrument.token) and self._state.stage(instrument) in TRADING:
            board = self._state.boards.get(instrument.token)
            price = prices.within_band(instrument, board.fair_price if board else instrument.previous_close)
            lots = [usual_lots(instrument, price)] * 2 * DEPTH
            orders = ladder(instrument, price, instrument.tick, lots, is_deep=True)
            self._sequencer.submit(Mark(instrument.token, price, orders))

    def _worth(self, instrument: Instrument) -> int | None:
        """What an instrument is worth, given what it follows. None if it follows nothing."""
        return self._formula_price(instrument, self._state.last_price)

    def _formula_price(self, instrument: Instrument, price_of: prices.PriceOf) -> int | None:
        state = self._state
        if instrument.expiry:
            return prices.model_price(instrument, prices.spot(state, instrument.name, price_of), state.time_us)
        leader = state.find(f"NSE:{instrument.symbol}") if instrument.venue == "BSE" else None
        return None if leader is None or is_index(leader.token) else price_of(leader)

    def can_set_the_open(self, instrument: Instrument) -> bool:
        """Whether a move of this instrument now would give the price at which it opens today."""
        return False

    def expect_open(self, instrument: Instrument, price: int) -> None:
        """Learns the price at which a recording will open an instrument today, so that its followers open to match."""

    def catch_up(self, tokens: Iterable[int]) -> None:
        """Trades these instruments up to the present, before something else begins to set their prices."""

    def move(self, instrument: Instrument, price: int, quantity: int = 0, *, hold: bool = False) -> None:
        """Trade an instrument to a price. One that follows another stays as far from its model as this puts it."""
        worth = None if is_index(instrument.token) else self._worth(instrument)
        skew, quantity = 0 if worth is None else price - worth, quantity or instrument.lot_size
        self._sequencer.submit(MovePrice(instrument.token, price, quantity, skew, hold, takes_stops=True))

    def move_with_its_family(self, instrument: Instrument, price: int, quantity: int) -> None:
        """Moves an instrument, an index's members, the indices that those are in, and whatever follows any of them."""
        state, ratio = self._state, price / self._state.last_price(instrument)
        members = [share for key in instrument.members or () if (share := state.find(key))]
        before = {token: state.last_price(state.instruments[token]) for token in state.indices}
        for share in members:
            self.move(share, prices.within_band(share, state.last_price(share) * ratio))
        self.move(instrument, price, quantity)
        self._sequencer.submit(Tick(steps=1))
        indices = map(state.instruments.__getitem__, before)
        self.bring_along(
            [instrument, *members, *(each for each in indices if before[each.token] != state.last_price(each))]
        )

    def followers(self, leaders: list[Instrument], among: Iterable[int] | None = None) -> list[Instrument]:
        """The instruments whose prices follow these leaders. By default it looks among the built-in and the traded."""
        state = self._state
        names = {
            prices.family(leader) for leader in leaders if leader is prices.underlying(state, prices.family(leader))
        }
        if among is None:
            among = (token for token, each in state.instruments.items() if each.own or token in state.boards)
        return [
            each
            for each in map(state.instruments.__getitem__, among)
            if (each.expiry or each.venue == "BSE")
            and prices.family(each) in names
            and not is_index(each.token)
            and each.token not in self.scripted
        ]

    def bring_along(self, leaders: list[Instrument], among: Iterable[int] | None = None) -> None:
        """Trade whatever follows these instruments to its model price."""
        state = self._state
        for follower in self.followers(leaders, among):
            worth, board = self._worth(follower), state.boards.get(follower.token)
            if worth is not None and state.stage(follower) is Stage.OPEN:
                skew = board.skew if board else 0
                price = prices.within_band(follower, worth + skew)
                if price != state.last_price(follower):
                    self._sequencer.submit(MovePrice(follower.token, price, follower.lot_size, skew, takes_stops=True))

    def rebase(self, instrument: Instrument, price: int) -> None:
        """Make a price the previous close, with bands around it for the instrument and its followers."""
        self._sequencer.submit(Rebase(instrument.token, price, restarts=True))
        for follower in self.followers([instrument]):
            if worth := self._formula_price(follower, prices.previous_close):
                self._sequencer.submit(Rebase(follower.token, worth, restarts=True))
