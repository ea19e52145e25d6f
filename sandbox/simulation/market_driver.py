"""Runs the exchange's day and its other traders, and keeps the market's true prices."""

from collections.abc import Callable
from datetime import date

from sandbox.exchange.core import inputs, prices
from sandbox.exchange.core.state import SPOT_SCALE, CorporateAction, Stage
from sandbox.simulation.market import INDEX, SHARES, STOCK, Market, as_instrument
from sandbox.simulation.venue import VENUES, Venue

MAX_DAY_MOVE = {INDEX: 0.09}  # from the last close. A share may move by SHARE_DAY_MOVE
SHARE_DAY_MOVE = 0.14


class MarketDriver:
    def __init__(self, venue: Venue, market: Market, on_change: Callable[[], object]) -> None:
        self.closed: set[str] = set()  # the venues whose day is over
        self.is_liquid = True  # the other traders mostly quote
        self._venue, self._market, self._on_change = venue, market, on_change
        self._chance, self._trades = venue.timeline.chance, 0
        listed = [as_instrument(each) for each in market.listed()]
        for instrument in listed:
            prices.set_previous_close(instrument, market.prices[instrument.token])
        venue.submit(inputs.NewDay(market.day))
        venue.submit(inputs.ListInstruments(listed, {INDEX: market.spots[INDEX] * SPOT_SCALE // 100}))
        venue.on_commit = self._follow_trades

    def begin_day(self, day: date) -> None:
        """Starts a day. Each closing price is the previous day's last price, not an average."""
        venue, market = self._venue, self._market
        market.begin_day(day)
        self.closed.clear()
        if (action := market.moved_contracts) and action.ex_date == day:
            venue.submit(inputs.SetActions([CorporateAction(STOCK, day, action.rebase)]))
        venue.submit(inputs.NewDay(day))
        for contract in market.listed():
            venue.submit(inputs.Rebase(contract.token, market.prices[contract.token]))

    def open(self) -> None:
        for name in VENUES:
            self._venue.submit(inputs.SetStage(name, Stage.OPEN))
        self._venue.commit()
        self._on_change()

    def close(self, name: str) -> None:
        self._venue.submit(inputs.SetStage(name, Stage.CLOSED))
        self._venue.commit()
        if name == "NSE":
            self._market.spots.update({symbol: self._market.prices[each.token] for symbol, each in SHARES.items()})
        self.closed.add(name)

    def move(self, name: str, change: float) -> None:
        """Moves an underlying by that fraction, and everything on it to its fair price."""
        venue, market, chance = self._venue, self._market, self._chance
        if "NSE" not in self.closed:
            close, most = market.file.spots[name], MAX_DAY_MOVE.get(name, SHARE_DAY_MOVE)
            spot = min(max(market.spots[name] * (1 + change), close * (1 - most)), close * (1 + most))
            market.spots[name] = round(spot / 10) * 10
        for contract in market.listed(name):
            if contract.exchange not in self.closed:
                instrument = venue.state.instruments[contract.token]
                price = prices.within_band(instrument, market.fair_price(contract, venue.timeline.now_us))
                venue.submit(inputs.MovePrice(contract.token, price, contract.lot_size))
                if self.is_liquid and chance.random() < 0.9:
                    lots = chance.choice([2, 40, 40]) * (1 if contract.expiry else 200)
                    venue.submit(inputs.Quotation(contract.token, price, contract.tick, [lots, lots]))
        venue.commit()

    def fill(self) -> None:
        """Fills part or all of a random resting order, wherever it stands in the queue."""
        state = self._venue.state
        if working := [order for order in state.today.by_id.values() if order.leaves and not order.waiting]:
            order = self._chance.choice(working)
            lot = state.instruments[order.request.token].lot_size
            quantity = self._chance.randint(1, order.leaves // lot) * lot
            self._venue.submit(inputs.FillOrder(order.id, quantity, order.terms.price))
            self._venue.commit()

    def _follow_trades(self) -> None:
        state = self._venue.state
        if state.last_trade_number != self._trades:
            self._trades = state.last_trade_number
            self._market.prices.update({token: board.last_price for token, board in state.boards.items()})
            self._on_change()
