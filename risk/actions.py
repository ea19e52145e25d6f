"""Finds the corporate actions that the market and the books have not both taken in yet."""

from datetime import date, timedelta
from itertools import chain

from django.db.models import Exists, OuterRef, Q, QuerySet, prefetch_related_objects

from common.db.compiled import compiled
from marketdata.corporate_actions import Rebase
from marketdata.dated import in_force
from marketdata.models import DayPrice, Instrument
from marketdata.selectors import trading_days
from risk.models import CorporateAction, SettledDay
from risk.unbooked_actions import UnbookedAction

_LONGEST_BREAK = timedelta(days=30)
_BEFORE_REISSUE = timedelta(days=366)  # after which an ended share's symbol may be another company's


def pending_actions(day: date) -> dict[str, list[CorporateAction]]:
    """Returns the unbooked actions that move prices, with an ex-date up to `day`, by symbol and oldest first."""
    pending: dict[str, list[CorporateAction]] = {}
    for action in _unsettled_actions(day):
        if not action.applied_on:
            action.close_paise = last_close(action)
        if action.has_moved_contracts if action.applied_on else action.moves_prices():
            pending.setdefault(action.symbol, []).append(action)
    return pending


@compiled
def _unsettled_actions(day: date) -> QuerySet[CorporateAction]:
    settled = SettledDay.objects.filter(is_complete=True).values("day")
    unsettled = Q(applied_on=None) | ~Q(applied_on__in=settled)
    return CorporateAction.objects.filter(unsettled, since__lte=day).order_by("since")


def actions_booked_from(day: date) -> dict[str, CorporateAction]:
    """Returns the latest booked actions that move prices from an ex-date on or after `day`, by symbol and by ISIN."""
    actions = CorporateAction.objects.filter(has_moved_contracts=True, since__gte=day).order_by("since")
    return {key: action for action in actions for key in (action.symbol, action.isin) if key}


def unbooked_actions(day: date) -> list[UnbookedAction]:
    """Returns the pending actions in the form that adjusts accounts in memory."""
    return [*map(_unbooked, sorted(chain(*pending_actions(day).values()), key=lambda each: each.since))]


def awaited_actions(day: date) -> dict[int, date | None]:
    """Returns, by id, the booked actions whose new shares cannot be sold on `day`, and from when they can.

    Where staff have given no date, shares that were not listed can be sold once an instruments file lists them.
    """
    twins = Instrument.objects.filter(is_listed=True, isin=OuterRef("into__isin")).exclude(isin="")
    has_listed = Q(was_into_listed=False) & Exists(twins)
    undated = Q(tradable_on=None, into__isnull=False) & ~has_listed
    actions = CorporateAction.objects.filter(Q(tradable_on__gt=day) | undated).exclude(applied_on=None)
    return dict(actions.values_list("pk", "tradable_on"))


def ended_shares(day: date) -> dict[str, str]:
    """Returns why each share that has merged or lapsed no longer trades, nor its contracts, by ISIN and by symbol."""
    prefetch_related_objects(actions := _ending_actions(day), "into")
    return {
        key: f"{each.description}, and no longer trades." for each in actions for key in (each.isin, each.symbol) if key
    }


@compiled
def _ending_actions(day: date) -> QuerySet[CorporateAction]:
    due = Q(applied_on__isnull=False) | Q(since__lte=day)
    kinds = [CorporateAction.Kind.MERGER, CorporateAction.Kind.LAPSE]
    return CorporateAction.objects.filter(due, kind__in=kinds, since__gt=day - _BEFORE_REISSUE)


def early_expiries(day: date) -> dict[str, date]:
    """Returns, by underlying, the last day of the contracts that a merger or a demerger cuts short.

    Once a demerger's ex-date has come and its eve is closed, contracts of the same names are new ones.
    """
    settled = SettledDay.objects.filter(is_complete=True).values("day")
    is_past = Q(kind=CorporateAction.Kind.DEMERGER, since__lte=day, applied_on__in=settled)
    kinds = [CorporateAction.Kind.MERGER, CorporateAction.Kind.DEMERGER]
    actions = CorporateAction.objects.filter(kind__in=kinds, since__gt=day - _LONGEST_BREAK).exclude(is_past)
    return {each.symbol: _eve(each) for each in actions.order_by("-since")}


def _unbooked(action: CorporateAction) -> UnbookedAction:
    rebase = Rebase() if action.ends_contracts else action.rebase
    terms = action.symbol, action.isin, action.since, _eve(action), rebase, action.lot_sizes, action.description
    return UnbookedAction(*terms, action.kind == action.Kind.BONUS, action.tradable_on)


def _eve(action: CorporateAction) -> date:
    before = action.since - timedelta(days=1)
    return action.applied_on or trading_days(action.exchange, before - _LONGEST_BREAK, before)[-1]


def last_close(action: CorporateAction) -> int:
    """Returns the last close before the ex-date. With none it is 0, and any dividend counts as large."""
    name = {"exchange": action.exchange, "symbol": action.symbol}
    for price in in_force(DayPrice, action.since - timedelta(days=1), **name):
        return price.close
    return Instrument.objects.filter(**name).values_list("last_price", flat=True).first() or 0
