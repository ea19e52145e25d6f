"""Creates, changes and deletes triggers. Each locks the trigger's row, as firing does, so one of the two wins."""

import uuid
from collections.abc import Callable, Collection
from datetime import date, timedelta

from django.db import connection, transaction
from django.db.models import QuerySet

from accounts.authentication import ForbiddenError, Login
from accounts.models import App
from common import redis
from common.clock import SECOND_US, midnight_us
from common.errors import InputError, UnavailableError
from marketdata import prices
from marketdata.contracts import underlying_of
from marketdata.models import Instrument
from marketdata.selectors import last_trading_days
from orders import selectors
from orders.model.app_limits import check_algo_id
from orders.model.numbering import partition_of
from orders.model.records import Variety
from orders.model.refusal import RefusalError
from orders.services import as_error
from risk.actions import actions_booked_from
from triggers import gtts
from triggers.clock import market_now_us
from triggers.models import ALERTS, GTTS, Kind, Status, Trigger, route
from triggers.parsing import TriggerRequest

MAX_ACTIVE = 500  # of GTTs, and of alerts
GTT_LIFETIME_US = 365 * 86_400 * SECOND_US


def of_client(client_id: str, kinds: Collection[Kind]) -> QuerySet[Trigger]:
    return Trigger.objects.filter(client=client_id, kind__in=kinds)


def not_found(what: str) -> InputError:
    return InputError("TRIGGER_NOT_FOUND", f"Couldn't find that {what}.", status=404)


@transaction.atomic
def create(login: Login, read: Callable[[], TriggerRequest], *, key: str, fingerprint: str) -> Trigger:
    """Creates a trigger. A retry returns the first one without calling `read`, which might reject it by now."""
    _lock_client_triggers(login)
    if key and (first := Trigger.objects.filter(client=login.client_id, key=key).first()):
        if first.fingerprint != fingerprint:
            raise InputError("KEY_REUSED", f"`idempotency_key` was used for another request: {first}.", status=422)
        return first
    asked = read()
    trigger = Trigger(client_id=login.client_id, version=0, key=key, fingerprint=fingerprint if key else "")
    trigger.uuid = uuid.uuid4() if asked.kind in ALERTS else None
    _arm(trigger, login, asked)
    return trigger


@transaction.atomic
def modify_gtt(login: Login, gtt_id: int, asked: TriggerRequest) -> None:
    _lock_client_triggers(login)
    gtt = _locked_gtt(login, gtt_id)
    if gtt.status != Status.ACTIVE:
        raise InputError("TRIGGER_CLOSED", f"The GTT cannot be modified as it is {gtt.status}.")
    _arm(gtt, login, asked)


@transaction.atomic
def delete_gtt(login: Login, gtt_id: int) -> None:
    """Deletes a GTT. If this succeeds, it has placed no order and never will."""
    gtt = _locked_gtt(login, gtt_id)
    _recall_orders(gtt)
    if gtt.firings.exists():
        raise InputError("TRIGGER_CLOSED", "The GTT cannot be deleted as it is triggered. See the order book.")
    _delete(gtt)


@transaction.atomic
def modify_alert(login: Login, alert_id: uuid.UUID, asked: TriggerRequest, *, enables: bool) -> Trigger:
    _lock_client_triggers(login)
    (alert,) = _locked_alerts(login, {alert_id})
    if alert.status == Status.DELETED:
        raise InputError("TRIGGER_CLOSED", "The alert cannot be modified as it is deleted.")
    # An edit that lost a race with the firing must not place the basket a second time.
    if alert.status == Status.TRIGGERED and alert.kind == Kind.ATO and not enables:
        raise InputError("TRIGGER_CLOSED", "The alert has fired. To set it again, send `status` enabled as well.")
    _recall_orders(alert)
    _arm(alert, login, asked)
    return alert


@transaction.atomic
def delete_alerts(login: Login, alert_ids: set[uuid.UUID]) -> None:
    for alert in _locked_alerts(login, alert_ids):
        _recall_orders(alert)
        _delete(alert)


def _lock_client_triggers(login: Login) -> None:
    """Locks the client's triggers and app, so counts and keys stay exact and the app can trade until this is armed."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"triggers of {login.client_id}"])
    trading = App.objects.select_for_update(no_key=True).filter(id=login.app_id, read_only=False)
    if not login.is_terminal and not trading.exists():
        raise ForbiddenError("READ_ONLY_KEY", "This API key has just been deleted or made read-only.")


def _locked_gtt(login: Login, gtt_id: int) -> Trigger:
    if (gtt := of_client(login.client_id, GTTS).select_for_update().filter(id=gtt_id).first()) is None:
        raise not_found("GTT")
    return gtt


def _locked_alerts(login: Login, alert_ids: set[uuid.UUID]) -> list[Trigger]:
    alerts = list(of_client(login.client_id, ALERTS).select_for_update().filter(uuid__in=alert_ids).order_by("id"))
    if len(alerts) < len(alert_ids):
        raise not_found("alert")
    return alerts


def _recall_orders(trigger: Trigger) -> None:
    """Recalls a trigger's unsent orders, as in a halt. Raises if they are being placed."""
    for firing in trigger.firings.select_for_update().filter(results__isnull=True):
        if firing.is_sent:
            raise InputError("TRIGGER_CLOSED", f"{trigger} has triggered, and its orders are being placed.")
        firing.delete()


def _delete(trigger: Trigger) -> None:
    if trigger.status != Status.DELETED:
        trigger.status, trigger.updated_us = Status.DELETED, market_now_us()
        trigger.save(update_fields=["status", "updated_us"])


def _arm(trigger: Trigger, login: Login, asked: TriggerRequest) -> None:
    is_gtt = asked.kind in GTTS
    active = of_client(login.client_id, GTTS if is_gtt else ALERTS).filter(status=Status.ACTIVE)
    if trigger.status != Status.ACTIVE and active.count() >= MAX_ACTIVE:
        what = "GTTs" if is_gtt else "alerts"
        raise InputError("TOO_MANY_TRIGGERS", f"You have {MAX_ACTIVE} active {what}, the most allowed. Delete some.")

    try:
        for order in asked.orders:
            check_algo_id(order.get("algo_id", ""), login.algo_id)
    except RefusalError as refusal:
        raise as_error(refusal.outcome) from None

    watched = [each for each in (asked.instrument, asked.other) if each is not None]
    involved = [*watched, *Instrument.objects.filter(id__in=asked.basket)]
    trigger.set_on = selectors.trading_date()
    _refuse_on_eve_of_action(involved, trigger.set_on)
    seen, now_us = _last_prices([each.token for each in watched])
    for name, value in vars(asked).items():
        setattr(trigger, name, value)
    trigger.token, trigger.other_token = asked.instrument.token, asked.other.token if asked.other else None
    if not is_gtt:
        trigger.seen_price, trigger.other_seen_price = seen.get(trigger.token, 0), seen.get(watched[-1].token, 0)
    elif price := seen.get(trigger.token):
        gtts.refuse_if_met(asked, price)

    trigger.created_us = trigger.created_us or now_us
    trigger.expires_us = _expiry_us(involved, now_us, is_gtt=is_gtt)
    venues = {order["exchange"] for order in asked.orders if order["variety"] != Variety.AMO}
    trigger.routes = [route(partition_of(login.client_id), venue) for venue in sorted(venues)]
    trigger.app_id, trigger.status, trigger.reason = login.app_id, Status.ACTIVE, ""
    trigger.version += 1
    trigger.armed_us = trigger.updated_us = now_us
    trigger.save()


def _refuse_on_eve_of_action(instruments: list[Instrument], today: date) -> None:
    """Rejects a trigger on the eve of an ex-date. Set on today's prices, it would fire at the next open."""
    coming = actions_booked_from(today + timedelta(days=1))
    for each in instruments:
        if action := coming.get(each.isin) or coming.get(underlying_of(each.contract)):
            raise InputError("CORPORATE_ACTION", f"{action.description}. Set this on that day, at the new prices.")


def _last_prices(tokens: list[int]) -> tuple[dict[int, int], int]:
    """Returns the last prices, and a time after all of them. An instrument with no price is left out."""
    quotes = prices.current_quotes_blocking(tokens).values()
    if len(quotes) < len(tokens) and not redis.blocking_client().hexists(prices.quotes_key(), prices.COMPLETE_FIELD):
        raise UnavailableError("PRICES_UNAVAILABLE", "Prices are unavailable for a moment. Nothing was changed.")
    now_us = max([market_now_us(), *(quote.last_trade_us + 1 for quote in quotes)])
    return {quote.token: quote.last_price for quote in quotes}, now_us


def _expiry_us(instruments: list[Instrument], now_us: int, *, is_gtt: bool) -> int | None:
    ends = [now_us + GTT_LIFETIME_US] if is_gtt else []
    last_days = last_trading_days((each.exchange, each.expiry) for each in instruments if each.expiry)
    for instrument in instruments:
        if instrument.expiry:
            last_day = last_days[instrument.exchange, instrument.expiry]
            ends.append(midnight_us(last_day) + (86_400 - 1) * SECOND_US)
            if ends[-1] <= now_us:
                raise InputError("CONTRACT_EXPIRED", f"{instrument} expired on {last_day}.")
    return min(ends, default=None)
