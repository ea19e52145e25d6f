"""The simulated traders of a market that follows the model.

An instrument is *marked* when it is brought up to the present second. That is done only for those that somebody wants,
and gives the same quote however often it was done before. Time never passes a second at which the model's price reaches
a member's order without a mark there.
"""

import math
from collections.abc import Collection, Iterable
from itertools import chain, cycle, islice

import numpy as np

from common.clock import SECOND_US
from marketdata.venues import is_index, price_scale
from sandbox.exchange.core import circuit_breakers, prices
from sandbox.exchange.core.inputs import FixCloses, Mark, MoveSpot, Rebase, SetStage, Tick
from sandbox.exchange.core.orders import MAX_ORDER_VALUE
from sandbox.exchange.core.state import (
    AFTER_THE_CLOSE,
    CALLS,
    CLOSING_CALLS,
    SPOT_SCALE,
    TRADING,
    Instrument,
    Stage,
)
from sandbox.exchange.demo import universe
from sandbox.exchange.demo.pricer import Pricer
from sandbox.exchange.demo.traders import Ranges, Traders, ladder
from sandbox.exchange.sequencer import Sequencer
from sandbox.market_model.charts import Prints

MAX_ON_DEMAND = 500  # in one step of a running clock, besides those that the broker's checks need
# The number of steps between the marks of an instrument that nobody has asked for.
_STEPS, _OPTION_STEPS = 4, 16
_CLOSED = frozenset({Stage.CLOSED, *AFTER_THE_CLOSE})


class ModelTraders(Traders):
    def __init__(self, sequencer: Sequencer, pricer: Pricer) -> None:
        super().__init__(sequencer)
        self._pricer = pricer
        self._traded: dict[int, None] = {}  # those that members have sent orders for, the latest last
        self._usual: dict[int, None] = {}
        self._usual_of: object = None
        self._steps = 0
        for order in self._state.today.by_id.values():
            self._traded[order.request.token] = None

    def provide(self, token: int) -> None:
        if instrument := self._state.instruments.get(token):
            is_first = token not in self._traded
            self._traded.pop(token, None)
            self._traded[token] = None
            self._mark(instrument, again=is_first)

    def look(self, tokens: Iterable[int]) -> bool:
        state, seq = self._state, self._state.seq
        for instrument in filter(None, map(state.instruments.get, tokens)):
            self._mark(instrument)
            if instrument.expiry and (leader := prices.underlying(state, instrument.name)):
                self._mark(leader)
        return state.seq != seq

    def step(self, needed: Collection[int], wanted: Collection[int] = (), *, is_due: bool = False) -> None:
        state, self._steps = self._state, self._steps + 1
        for place, token in enumerate(self._usual_tokens()):
            if instrument := state.instruments.get(token):
                steps = _OPTION_STEPS if instrument.strike else _STEPS
                if is_due or is_index(token) or token not in state.boards or (place + self._steps) % steps == 0:
                    self._mark(instrument)
        waiting = dict.fromkeys([*wanted, *self._traded])
        count = len(waiting) if is_due else min(len(waiting), MAX_ON_DEMAND)
        first = self._steps * count % (len(waiting) or 1)
        self.look([*needed, *islice(cycle(waiting), first, first + count)])

    def next_touch_us(self, until_us: int, ranges: Ranges) -> int:
        state = self._state
        # An auction that ends a halt must find the books of its own last moment.
        for reopens_us in (*state.halts.values(), state.breaker.reopens_us if state.breaker else 0):
            if state.time_us < reopens_us - 1 < until_us:
                until_us = reopens_us - 1
        first_s, last_s = self._pricer.now_s + 1, until_us // SECOND_US
        if first_s > last_s:
            return until_us
        for instrument, low, high in chain(self._orders_ranges(), self._unreached(ranges)):
            if state.stage(instrument) is Stage.OPEN and instrument.token not in self.scripted:
                path = self._pricer.path(instrument, first_s, last_s)
                if (touches := np.flatnonzero((path < low) | (path >= high))).size:
                    last_s = first_s + int(touches[0])
                    until_us = last_s * SECOND_US
        return until_us

    def pass_time(self, time_us: int) -> None:
        is_new_second = time_us // SECOND_US != self._pricer.now_s
        self._sequencer.submit(Tick(), time_us)
        if is_new_second:
            self.mark_the_watched()

    def mark_the_watched(self) -> None:
        """Marks the instruments that have members' orders, and the indices that can halt the market."""
        self.look([*self._ordered_tokens(), *self._halting_tokens()])

    def prepare_for(self, changes: list[SetStage]) -> None:
        state = self._state
        if any(change.stage in CLOSING_CALLS for change in changes):
            return
        auctioning = {each.venue for each in changes if state.venues[each.venue].stage in CLOSING_CALLS}
        self.look(
            share.token for venue in auctioning for name in state.spots if (share := state.find(f"{venue}:{name}"))
        )
        if closing := {e.venue for e in changes if e.stage in _CLOSED and state.venues[e.venue].stage not in _CLOSED}:
            self._fix_closes(closing)

    def forget_demand(self) -> None:
        super().forget_demand()
        self._traded.clear()

    def can_set_the_open(self, instrument: Instrument) -> bool:
        state, pricer = self._state, self._pricer
        is_early = pricer.now_s < pricer.session_s(instrument)[0] and state.stage(instrument) is not Stage.BUFFER
        return is_early and pricer.leads(instrument)

    def expect_open(self, instrument: Instrument, price: int) -> None:
        if self._pricer.leads(instrument):
            self._pricer.rescale(instrument, price)

    def catch_up(self, tokens: Iterable[int]) -> None:
        state, pricer = self._state, self._pricer
        # In the opening second it is for the newcomer to give the open.
        self.look(token for token in tokens if pricer.now_s > pricer.session_s(state.instruments[token])[0])

    def move(self, instrument: Instrument, price: int, quantity: int = 0, *, hold: bool = False) -> None:
        self._mark(instrument)
        if self._pricer.leads(instrument):
            self._pricer.rescale(instrument, price, is_tick=instrument.token in self.scripted)
        if is_open := self._state.stage(instrument) is Stage.OPEN:
            super().move(instrument, price, quantity, hold=True)
        self._mark(instrument, again=not is_open)

    def move_with_its_family(self, instrument: Instrument, price: int, quantity: int) -> None:
        def modelled(each: Instrument) -> int:
            return prices.within_band(each, self._pricer.price(each))

        state, ratio = self._state, price / modelled(instrument)
        indices = [state.instruments[token] for token in state.indices if token not in self.scripted]
        before = [prices.basket_value(state, index, modelled) for index in indices]
        moved = [share for key in instrument.members or () if (share := state.find(key))]
        for share in moved:
            self.move(share, prices.within_band(share, modelled(share) * ratio))
        self.move(instrument, price, quantity)
        for index, value in zip(indices, before, strict=True):
            if index is not instrument and (now := prices.basket_value(state, index, modelled)) != value:
                self.move(index, modelled(index) * now // value)
                moved.append(index)
        self.bring_along([instrument, *moved])

    def bring_along(self, leaders: list[Instrument], among: Iterable[int] | None = None) -> None:
        """Moves the followers that have been marked today. Any other comes out right when it first is."""
        marked = list(self._state.boards if among is None else among)
        # Only a member's order calls for a trade. Otherwise a look would add to the volume.
        ordered = set(self._ordered_tokens())
        super().bring_along(leaders, [token for token in marked if token in ordered])
        for follower in self.followers(leaders, marked):
            self._mark(follower, again=True)

    def rebase(self, instrument: Instrument, price: int) -> None:
        self.expect_open(instrument, price)
        super().rebase(instrument, price)

    def _worth(self, instrument: Instrument) -> int | None:
        return None if self._pricer.leads(instrument) else prices.to_tick(instrument, self._pricer.price(instrument))

    def _halting_tokens(self) -> list[int]:
        return [index.token for index in circuit_breakers.indices(self._state)]

    def _ordered_tokens(self) -> list[int]:
        return [each.token for each, _, _ in self._orders_ranges()]

    def _orders_ranges(self) -> Iterable[tuple[Instrument, float, float]]:
        """Each instrument in which members have orders, and the model's prices beyond which one trades or triggers."""
        state = self._state
        for token in list(self._traded):
            board, instrument = state.boards.get(token), state.instruments.get(token)
            if board is None or instrument is None:
                continue
            bid, ask = (
                next((each.level.price for each in board.book.queue(buy) if each.id in state.today.by_id), None)
                for buy in (True, False)
            )
            low, high = _unrounded(
                instrument,
                -board.sell_stops[0][0] if board.sell_stops else -math.inf,
                board.buy_stops[0][0] if board.buy_stops else math.inf,
            )
            if bid is not None:
                low = max(low, bid - self._margin(instrument, bid))
            if ask is not None:
                high = min(high, ask + self._margin(instrument, ask))
            if (low, high) != (-math.inf, math.inf):
                yield instrument, low, high
            elif len(self._traded) > MAX_ON_DEMAND:
                del self._traded[token]

    def _margin(self, instrument: Instrument, limit: int) -> float:
        """How far the model's price must pass a resting order to trade with it.

        That is far enough to round to the next tick, unless the traders' other side can be at the order's own price.
        """
        is_at_band = limit in prices.price_range(instrument)
        return 0 if is_at_band or self._pricer.can_be_a_tick_wide(instrument, limit) else instrument.tick / 2

    def _unreached(self, ranges: Ranges) -> Iterable[tuple[Instrument, float, float]]:
        """The ranges, less any end that the price is already beyond, which would stop the market at every second."""
        state = self._state
        halting = {index.token: circuit_breakers.next_levels(state, index) for index in circuit_breakers.indices(state)}
        for token, (low, high) in chain(ranges.items(), halting.items()):
            if instrument := state.instruments.get(token):
                last = state.last_price(instrument)
                may_fall, may_rise = instrument.lower_band <= low < last, last < high <= (instrument.upper_band or high)
                yield (
                    instrument,
                    *_unrounded(instrument, low if may_fall else -math.inf, high if may_rise else math.inf),
                )

    def _usual_tokens(self) -> dict[int, None]:
        """What a running clock quotes unasked: the built-in instruments, less the options that are far off."""
        state = self._state
        if self._usual_of != (listing := (state.instruments_version, state.day)):
            self._usual_of = listing
            near = universe.busy_distances(state.day, state.calendar)
            self._usual = {
                token: None
                for token, each in state.instruments.items()
                if each.own and (not each.strike or self._rupees_away(each) <= near.get((each.name, each.expiry), -1))
            }
        return self._usual

    def _rupees_away(self, option: Instrument) -> float:
        spot = prices.spot(self._state, option.name, prices.previous_close)
        return abs(option.strike / price_scale(option.token) - spot)

    def _mark(self, instrument: Instrument, *, again: bool = False, is_closing: bool = False) -> None:
        """Prints whatever has traded since the last mark, in any stage, and quotes a book if one can trade.

        `again` does so for this second too, whose price may have changed. One that `is_closing` needs no book.
        """
        state, pricer, token = self._state, self._pricer, instrument.token
        board, stage, now_s = state.boards.get(token), state.stage(instrument), pricer.now_s
        if token in self.scripted:
            if again or not (board and board.quoted_us):
                self._hold_steady(instrument)
            return
        if board is None and token in state.stale_closes and (close := pricer.last_close(instrument)) is not None:
            self._sequencer.submit(Rebase(token, prices.to_tick(instrument, close)))
        printed_s = board.printed_s if board else 0
        if again and printed_s == now_s:
            times_s, path, lots = pricer.prints(instrument, now_s)
            made = Prints(times_s[-1:], path[-1:], lots[-1:] * 0)
        else:
            made = pricer.prints(instrument, printed_s + 1)
        has_book = stage in TRADING and not (is_closing or is_index(token))
        if board is None:
            is_due = has_book
        elif has_book:
            is_due = again or board.marked_s < now_s or not board.quoted_us
        else:
            is_due = not (board.auction_close or is_index(token)) and state.has_closed(instrument)
        if not (is_due or made.times_s.size):
            return
        if made.times_s.size and (made.times_s[-1] == now_s or not has_book):
            price = float(made.prices[-1])
        else:
            price = float(pricer.path(instrument, now_s, now_s)[0])
        orders = self._orders(instrument, price, is_auction=stage in CALLS) if has_book else []
        mark = Mark(token, prices.within_band(instrument, price), orders, now_s, is_usual=token in self._usual)
        if made.times_s.size:
            _add_prints(mark, instrument, made)
        self._sequencer.submit(mark)

    def _orders(self, instrument: Instrument, price: float, *, is_auction: bool) -> list[tuple[int, int]]:
        tick, (step_ticks, lots) = instrument.tick, self._pricer.depth(instrument, price)
        step, last = step_ticks * tick, prices.within_band(instrument, price)
        bid = math.floor(price / tick - (step_ticks - 1) / 2) * tick
        # Beyond its band it is locked there, with nobody on the other side.
        if price < instrument.lower_band:
            bid = last - step
        elif price > instrument.upper_band:
            bid = last
        orders = ladder(instrument, bid, step, lots, is_deep=instrument.token in self._traded)
        if is_auction and instrument.lower_band <= price <= instrument.upper_band:
            orders += [(last, sum(lots)), (last, -sum(lots))]
        return orders

    def _fix_closes(self, venues: set[str]) -> None:
        """Fixes closing prices: the last half hour's average for a share or an index, and a contract's last price."""
        state, pricer, reported = self._state, self._pricer, self._state.reported_tokens()
        priced = {token: each for token, each in state.instruments.items() if each.own or token in state.boards}
        closing = {token: each for token, each in priced.items() if each.venue in venues}
        for name, venue in {(each.name, each.venue): None for each in closing.values() if each.expiry}:
            if leader := prices.underlying(state, name):
                closing[leader.token] = leader
            else:
                self._sequencer.submit(MoveSpot(name, max(round(pricer.spot(name, venue) * SPOT_SCALE), 1)))
        closes = {}
        for token, each in closing.items():
            if token in reported or token in state.stale_closes:
                self._mark(each, is_closing=each.venue in venues)
            if token not in self.scripted and (close := pricer.close(each)) is not None:
                closes[token] = prices.within_band(each, close)
        self._sequencer.submit(FixCloses(closes))


def _unrounded(instrument: Instrument, low: float, high: float) -> tuple[float, float]:
    """The model's prices beyond which one that is rounded to the tick is at or below `low`, or at or above `high`."""
    tick = instrument.tick
    return (np.floor(low / tick) + 0.5) * tick, (np.ceil(high / tick) - 0.5) * tick


def _add_prints(mark: Mark, instrument: Instrument, made: Prints) -> None:
    """Gives a mark the first, the highest, the lowest and the last of these prints, and the totals of them all."""
    lowest, highest = prices.price_range(instrument)
    rounded = np.rint(made.prices / instrument.tick).astype(np.int64) * instrument.tick
    points, lots, before = np.maximum(np.minimum(rounded, highest), lowest), made.lots, 0
    bottom, top = int(points.argmin()), int(points.argmax())
    # The traders keep to the limit on an order's value, so a day's turnover fits in the journal's integers.
    if int(points[top]) * int(lots[lots.argmax()]) * instrument.lot_size > MAX_ORDER_VALUE:
        lots = np.where(1.0 * points * lots * instrument.lot_size > MAX_ORDER_VALUE, 0, lots)
    totals, (traded,) = lots.cumsum(), lots.nonzero()
    for place in sorted({0, bottom, top, len(points) - 1}):
        mark.prints.append((made.times_s.item(place), points.item(place), totals.item(place) - before))
        before = totals.item(place)
    mark.turnover = int(points @ lots) * instrument.lot_size
    mark.trades, mark.last_lots = len(traded), lots.item(traded[-1]) if len(traded) else 0
