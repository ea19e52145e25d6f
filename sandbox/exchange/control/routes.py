"""The routes of the control API."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sandbox.exchange.control import actions, arguments, live, timing, views
from sandbox.exchange.faults import Fault
from sandbox.exchange.service import Exchange


class Route(NamedTuple):
    """A control API route. A GET's arguments are its query, and any other's its JSON body. Text is sent as it is."""

    method: str
    path: str
    action: Callable[[Exchange, Any], object]
    arguments: Any = arguments.NoArguments
    settles: bool = False  # it waits for the broker itself


ROUTES = (
    Route("GET", "/status", views.status),
    Route("GET", "/instruments.csv", views.instruments_csv, arguments.Listings),
    Route("GET", "/records", views.records, arguments.RecordsQuery),
    Route("GET", "/records/changes", views.changes, arguments.Changes),
    Route("POST", "/records/orders", views.orders, arguments.Orders),
    Route("GET", "/auctions", views.auctions),
    Route("GET", "/book", views.book, arguments.Named),
    Route("GET", "/pricing", views.pricing, arguments.Named),
    Route("GET", "/recorded", views.recorded),
    Route("GET", "/files/var", views.var_file),
    Route("GET", "/files/bands", views.band_file),
    Route("GET", "/files/span", views.span_file),
    Route("GET", "/files/ban", views.ban_file),
    Route("POST", "/instruments", actions.load_instruments, arguments.Rows),
    Route("POST", "/phase", actions.change_phase, arguments.ChangePhase),
    Route("POST", "/advance", timing.advance, arguments.Advance, settles=True),
    Route("POST", "/run-until", timing.run_until, arguments.Skip, settles=True),
    Route("POST", "/catch-up", timing.catch_up, settles=True),
    Route("POST", "/skip", timing.skip, arguments.Skip),
    Route("POST", "/next-day", timing.next_day, arguments.NextDay),
    Route("POST", "/calendar", actions.set_calendar, arguments.CalendarEntries),
    Route("POST", "/speed", timing.set_speed, arguments.Speed),
    Route("POST", "/reset", timing.reset),
    Route("POST", "/halt", actions.halt, arguments.Halt),
    Route("POST", "/resume", actions.resume, arguments.Resume),
    Route("POST", "/price", actions.move_price, arguments.MovePrice),
    Route("POST", "/fill", actions.fill, arguments.Fill),
    Route("POST", "/liquidity", actions.provide_liquidity, arguments.Named),
    Route("POST", "/holdings", actions.set_holding, arguments.Holding),
    Route("POST", "/positions", actions.set_position, arguments.Position),
    Route("POST", "/brought-forward", actions.bring_forward, arguments.BroughtForward),
    Route("POST", "/corporate-actions", actions.announce_action, arguments.CorporateAction),
    Route("POST", "/allotments", actions.announce_allotment, arguments.Allotment),
    Route("POST", "/subscriptions", actions.subscribe, arguments.Subscription),
    Route("POST", "/renames", actions.rename, arguments.Renames),
    Route("POST", "/ban", actions.ban, arguments.Ban),
    Route("POST", "/market-wide-limit", actions.set_market_wide_limit, arguments.MarketWideLimit),
    Route("POST", "/faults", actions.switch_on_fault, Fault),
    Route("DELETE", "/faults", actions.clear_faults, arguments.ClearFaults),
    Route("POST", "/replay", actions.start_replay, arguments.Replay),
    Route("DELETE", "/replay", actions.stop_replay),
    Route("POST", "/follow", live.follow, live.Ticks),
)
