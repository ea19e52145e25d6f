"""The controls that change the market. Each checks everything before it submits anything."""

from datetime import timedelta
from pathlib import Path

from common.clock import IST, SECOND_US, to_us
from common.money import decimal_text
from marketdata.calendar import Calendar, DayKind, entry_fault
from marketdata.corporate_actions import Rebase
from marketdata.hours import hours
from marketdata.venues import CASH_VENUES, VENUES, is_index, price_scale
from orders.gateway.fix import Side
from sandbox.exchange.clearing import files
from sandbox.exchange.control import arguments
from sandbox.exchange.control.views import member_code, status
from sandbox.exchange.core import allotments, inputs, prices
from sandbox.exchange.core.orders import MAX_ORDER_VALUE, price_problem
from sandbox.exchange.core.state import PHASES, WHOLE_MARKET, Ban, CorporateAction, Instrument, Order, Stage
from sandbox.exchange.demo.playback import Print
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.faults import Fault
from sandbox.exchange.instrument_rows import MAX_POINTS
from sandbox.exchange.service import Exchange

Status = dict[str, object]


def load_instruments(exchange: Exchange, rows: arguments.Rows) -> Status:
    listed = exchange.market.lister.load(rows)
    return status(exchange) | {"listed": listed}


def change_phase(exchange: Exchange, change: arguments.ChangePhase) -> Status:
    calls = {"PRE_OPEN": Stage.CALL, "CLOSING_AUCTION": Stage.CLOSING_CALL}
    stage, day = calls.get(change.phase) or Stage(change.phase), exchange.state.day
    having = {Stage.CALL: [each for each in VENUES if hours(each, day).pre_open], Stage.CLOSING_CALL: [*CASH_VENUES]}
    having[Stage.POST_CLOSE] = [*CASH_VENUES]
    venues = having.get(stage, [*VENUES])
    if change.venue is not None and change.venue not in venues:
        raise ExchangeError(f"The venue for {change.phase} must be one of {', '.join(venues)}.")
    venues = [change.venue] if change.venue else venues
    if stage is not Stage.CLOSED and not (venues := exchange.state.calendar.venues_trading(day, venues)):
        raise ExchangeError(f"{day} is a holiday for {change.venue or 'those venues'}.")
    exchange.timetable.set_stage(venues, stage)
    return status(exchange)


def set_calendar(exchange: Exchange, given: arguments.CalendarEntries) -> Status:
    for entry in given.entries:
        if entry.kind is DayKind.SPECIAL and entry.exchange in VENUES and (fault := entry_fault(entry)):
            raise ExchangeError(f"{entry.exchange} on {entry.day}: {fault}")
    exchange.timetable.follow(Calendar(given.entries))
    return status(exchange)


def _tradable(exchange: Exchange, name: str) -> Instrument:
    instrument = arguments.instrument(exchange.state, name)
    if is_index(instrument.token) or instrument.venue not in VENUES:
        raise ExchangeError(f"{instrument.key} is quoted but not traded.")
    return instrument


def _halt_token(exchange: Exchange, asked: arguments.Halt) -> int:
    return WHOLE_MARKET if asked.instrument is None else _tradable(exchange, asked.instrument).token


def halt(exchange: Exchange, asked: arguments.Halt) -> Status:
    exchange.sequencer.submit(inputs.Halt(_halt_token(exchange, asked)))
    return status(exchange)


def resume(exchange: Exchange, asked: arguments.Resume) -> Status:
    state, token = exchange.state, _halt_token(exchange, asked)
    reopens_us = state.time_us + int(asked.auction_seconds * SECOND_US)
    is_by_breaker = token == WHOLE_MARKET and state.breaker is not None
    if token not in state.halts and not is_by_breaker:
        raise ExchangeError(f"{asked.instrument or 'The whole market'} is not halted.")
    if is_by_breaker:
        exchange.sequencer.submit(inputs.CutHaltShort(reopens_us))
    if token in state.halts:
        exchange.sequencer.submit(inputs.Reopen(token, reopens_us))
    exchange.sequencer.submit(inputs.Tick())
    return status(exchange)


def _require_open(exchange: Exchange, instrument: Instrument) -> None:
    stage = exchange.state.stage(instrument)
    if stage is not Stage.OPEN:
        raise ExchangeError(f"{instrument.key} is not trading continuously: its phase is {PHASES[stage]}.")


def _require_lots(instrument: Instrument, quantity: int, price: int) -> None:
    if quantity % instrument.lot_size:
        raise ExchangeError(f"The quantity {quantity} is not a multiple of the lot size, {instrument.lot_size}.")
    if quantity * price > MAX_ORDER_VALUE:
        raise ExchangeError(f"The value of {quantity} at that price is above the exchange's limit.")


def move_price(exchange: Exchange, move: arguments.MovePrice) -> Status:
    instrument = arguments.instrument(exchange.state, move.instrument)
    price = arguments.points(instrument, move.price)
    if not exchange.market.traders.can_set_the_open(instrument):
        _require_open(exchange, instrument)
    if not is_index(instrument.token) and (problem := price_problem(instrument, price)):
        raise ExchangeError(problem)
    _require_lots(instrument, move.quantity or instrument.lot_size, price)
    exchange.market.traders.move_with_its_family(instrument, price, move.quantity or 0)
    exchange.market.react()
    return status(exchange)


def _working_order(exchange: Exchange, asked: arguments.Fill) -> Order:
    order = exchange.state.find_order(member_code(exchange, asked.member), str(asked.order_id))
    if order is None:
        raise ExchangeError(f"The exchange has no order {asked.order_id}.")
    if not order.leaves:
        raise ExchangeError(f"Order {asked.order_id} is no longer open.")
    if order.waiting:
        raise ExchangeError(f"Order {asked.order_id} is waiting for its trigger. Move the price first.")
    return order


def fill(exchange: Exchange, asked: arguments.Fill) -> Status:
    order = _working_order(exchange, asked)
    if order.terms.auction:
        raise ExchangeError("An offer in an auction trades only at the close.")
    instrument, limit = exchange.state.instruments[order.request.token], order.terms.price
    price = limit if asked.price is None else arguments.points(instrument, asked.price)
    if exchange.state.stage(instrument) is not Stage.POST_CLOSE:
        _require_open(exchange, instrument)
    elif price != limit:
        raise ExchangeError("In the post-close session every trade is at the closing price.")
    if price != limit and (problem := price_problem(instrument, price)):
        raise ExchangeError(problem)
    if price > limit if order.request.side == Side.BUY else price < limit:
        raise ExchangeError(
            f"That price is beyond the order's limit of {decimal_text(limit, price_scale(instrument.token))}."
        )
    quantities = asked.quantities or [order.leaves]
    if sum(quantities) > order.leaves:
        raise ExchangeError(f"Order {asked.order_id} has only {order.leaves} left to fill.")
    for quantity in quantities:
        _require_lots(instrument, quantity, price)
    for quantity in quantities:
        # A stop that one piece triggers may trade with the same order.
        if order.leaves:
            exchange.sequencer.submit(inputs.FillOrder(order.id, min(quantity, order.leaves), price))
    return {"filled": order.filled, "pending": order.leaves}


def provide_liquidity(exchange: Exchange, asked: arguments.Named) -> Status:
    if exchange.config.still:
        raise ExchangeError("A still market has no simulated traders.")
    exchange.market.traders.provide(_tradable(exchange, asked.instrument).token)
    return status(exchange)


def set_holding(exchange: Exchange, holding: arguments.Holding) -> Status:
    share = _tradable(exchange, holding.instrument)
    if share.venue not in CASH_VENUES:
        raise ExchangeError(f"{share.key} is not a share.")
    owner = f"{member_code(exchange, holding.member)}:{holding.client}"
    exchange.sequencer.submit(inputs.SetHolding(owner, exchange.state.security_of(share.symbol), holding.quantity))
    return status(exchange)


def set_position(exchange: Exchange, position: arguments.Position) -> Status:
    contract = _tradable(exchange, position.instrument)
    if contract.expiry is None:
        raise ExchangeError(f"{contract.key} is not a derivative.")
    owner = f"{member_code(exchange, position.member)}:{position.client}"
    exchange.sequencer.submit(inputs.SetPosition(owner, contract.token, position.quantity))
    return status(exchange)


def bring_forward(exchange: Exchange, rows: arguments.BroughtForward) -> Status:
    """Sets many holdings and positions at once. If any row is invalid, none is applied."""
    given: list[inputs.Input] = []
    for row in rows:
        instrument, owner = _tradable(exchange, row.instrument), f"{member_code(exchange, row.member)}:{row.client}"
        if instrument.expiry is not None:
            given.append(inputs.SetPosition(owner, instrument.token, row.quantity))
        elif row.quantity < 0:
            raise ExchangeError(f"{row.client}'s holding of {instrument.key} must not be negative.")
        else:
            given.append(inputs.SetHolding(owner, exchange.state.security_of(instrument.symbol), row.quantity))
    for each in given:
        exchange.sequencer.submit(each)
    return status(exchange)


def announce_action(exchange: Exchange, asked: arguments.CorporateAction) -> Status:
    """Schedules a corporate action, replacing any other for the same share and ex-date."""
    state, share = exchange.state, _tradable(exchange, asked.instrument)
    if share.venue not in CASH_VENUES:
        raise ExchangeError(f"{share.key} is not a share.")
    if asked.ex_date <= state.day:
        raise ExchangeError(f"The ex-date must be after {state.day}, the exchange's trading date.")
    rebase = Rebase(asked.old_shares, asked.new_shares, asked.dividend_paise)
    others = [each for each in state.actions if (each.symbol, each.ex_date) != (share.symbol, asked.ex_date)]
    exchange.sequencer.submit(inputs.SetActions([*others, CorporateAction(share.symbol, asked.ex_date, rebase)]))
    return status(exchange)


def announce_allotment(exchange: Exchange, asked: arguments.Allotment) -> Status:
    """Schedules the shares that an action allots, changes their dates, or with no terms calls them off."""
    state, terms = exchange.state, asked.terms
    if asked.ex_date <= state.day and not (terms and allotments.find(state, asked.symbol, asked.ex_date)):
        raise ExchangeError(f"The ex-date must be after {state.day}, the exchange's trading date.")
    if terms and (min(terms.old_shares, terms.new_shares) < 1 or not 0 <= terms.price <= MAX_POINTS):
        raise ExchangeError("An allotment needs a ratio of numbers from 1 up, and no negative price.")
    if terms and terms.kind == allotments.DEMERGER and not 0 < terms.cost_per_million < 1_000_000:
        raise ExchangeError("A demerger must move a part of the cost, and not all of it.")
    exchange.sequencer.submit(inputs.SetAllotment(asked.symbol, asked.ex_date, terms))
    return status(exchange)


def subscribe(exchange: Exchange, asked: arguments.Subscription) -> Status:
    if not allotments.find(exchange.state, asked.symbol, asked.ex_date):
        raise ExchangeError(f"No entitlement {asked.symbol} ends on {asked.ex_date}.")
    owner = f"{member_code(exchange, asked.member)}:{asked.client}"
    exchange.sequencer.submit(inputs.SetSubscription(owner, asked.symbol, asked.ex_date, asked.shares))
    return status(exchange)


def rename(exchange: Exchange, changes: arguments.Renames) -> Status:
    """Gives listings their new symbols. One that is not listed, or whose new symbol or token is taken, is skipped."""
    for each in changes:
        exchange.sequencer.submit(inputs.Rename(each.venue, each.old_symbol, each.symbol, each.token, each.name))
    return status(exchange)


def _stock_with_derivatives(exchange: Exchange, name: str) -> str:
    share = _tradable(exchange, name)
    if share.venue not in CASH_VENUES or share.symbol not in exchange.state.spots:
        raise ExchangeError(f"{share.key} is not a share that has derivatives.")
    return share.symbol


def ban(exchange: Exchange, asked: arguments.Ban) -> Status:
    """Puts a stock in ban, or takes it out, from the next trading day: the list is published the evening before."""
    state, name = exchange.state, _stock_with_derivatives(exchange, asked.instrument)
    first = state.day if name in state.banned_on(state.day) else state.day + timedelta(days=1)
    exchange.sequencer.submit(inputs.SetBan(name, Ban(first, state.day) if asked.lifted else Ban(first)))
    if state.venues["NFO"].done:
        exchange.sequencer.commit()
        files.write_ban_list(Path(exchange.config.folder), state)
    return status(exchange)


def set_market_wide_limit(exchange: Exchange, asked: arguments.MarketWideLimit) -> Status:
    name = _stock_with_derivatives(exchange, asked.instrument)
    exchange.sequencer.submit(inputs.SetMarketWideLimit(name, asked.shares))
    return status(exchange)


def switch_on_fault(exchange: Exchange, fault: Fault) -> Status:
    if fault.session is not None and fault.session not in [session.comp_id for session in exchange.config.sessions]:
        raise ExchangeError(f"The exchange has no session {fault.session!r}.")
    exchange.faults.switch_on(fault)
    return status(exchange)


def clear_faults(exchange: Exchange, asked: arguments.ClearFaults) -> Status:
    exchange.clear_faults(asked.kind)
    return status(exchange)


def start_replay(exchange: Exchange, replay: arguments.Replay) -> Status:
    if not 0 < sum(map(len, replay.prints.values())) <= arguments.MAX_PRINTS:
        raise ExchangeError(f"A replay takes from 1 to {arguments.MAX_PRINTS:,} prints.")
    prints = []
    for name, recorded in replay.prints.items():
        instrument = arguments.instrument(exchange.state, name)
        _require_open(exchange, instrument)
        for moment, rupees, quantity in recorded:
            if not 1990 < moment.year < 2200:
                raise ExchangeError(f"{moment} is not the time of a trade in {instrument.key}.")
            price = prices.to_tick(instrument, arguments.points(instrument, rupees, rounded=True))
            whole_lots = quantity - quantity % instrument.lot_size
            _require_lots(instrument, 0 if is_index(instrument.token) else whole_lots, price)
            prints.append(
                Print(to_us(moment.replace(tzinfo=moment.tzinfo or IST)), instrument.token, price, whole_lots)
            )
    exchange.market.playback.start(prints)
    return status(exchange)


def stop_replay(exchange: Exchange, _: object) -> Status:
    exchange.market.playback.stop()
    return status(exchange)
