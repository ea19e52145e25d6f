"""Sets limits, restrictions and the pinned degradation level. Postgres tells the RMS of each change as it commits."""

from datetime import date

from django.db import transaction
from django.db.models import Q, QuerySet

from common.degradation import Level
from common.errors import InputError
from marketdata.contracts import underlying_of
from marketdata.dated import in_force
from marketdata.models import Instrument
from marketdata.venues import CASH_VENUES, VENUES
from orders.models import PinnedDegradation
from risk.limits import CLIENT_LIMITS, RiskLimits
from risk.models import Limit, Restriction
from risk.selectors import profiles_of
from risk.vocabulary import Access

_MOST = {"percent": 1000, "minutes": 24 * 60, "snapshots": 100, "rupees": 10**13}


def limits(client_id: str, day: date) -> RiskLimits:
    return profiles_of([client_id], day)[client_id].limits


def check_limit(*, name: str, value: int | None, client_id: str) -> None:
    if value is None or not 0 <= value <= (most := _MOST[name.rpartition("_")[2]]):
        problem = f"{name} needs a whole number" + ("." if value is None else f" from 0 to {most}.")
        raise InputError("INVALID_FIELD", problem)
    if client_id and name not in CLIENT_LIMITS:
        raise InputError("INVALID_FIELD", f"{name} is the same for every client.")


def set_limit(*, name: str, value: int, client_id: str, since: date) -> None:
    check_limit(name=name, value=value, client_id=client_id)
    Limit.objects.update_or_create(name=name, client_id=client_id, since=since, defaults={"value": value})


def check_own_limit(*, name: str, client_id: str, day: date) -> None:
    if not client_id:
        raise InputError("INVALID_FIELD", "Only a client's own limit can be removed. Name the client.")
    if all(row.value is None for row in in_force(Limit, day, client_id=client_id, name=name)):
        raise InputError("NO_OWN_LIMIT", f"{client_id} has no {name} of its own.")


def remove_limit(*, name: str, client_id: str, since: date) -> None:
    """Removes a client's own limit, so that it follows the general one from then on."""
    check_own_limit(name=name, client_id=client_id, day=since)
    Limit.objects.update_or_create(name=name, client_id=client_id, since=since, defaults={"value": None})


def only_tightens(name: str, old: int, new: int) -> bool:
    """Returns whether the change allows nothing new, and cannot itself set off a square-off."""
    if name == "square_off_percent" or name.endswith("_cut_off_minutes"):
        return new == old
    if name == "peak_snapshots":
        return new >= old
    if name.startswith("broker_"):  # 0 turns its check off
        return not old or 0 < new <= old
    return new <= old


def check_subject(*, exchange: str, name: str, client_id: str) -> None:
    if exchange not in VENUES:
        raise InputError("INVALID_FIELD", f"The venue must be one of {', '.join(VENUES)}.")
    if name and client_id:
        raise InputError("INVALID_FIELD", "--client goes with a venue, not an instrument.")
    named = Q(symbol=name) if exchange in CASH_VENUES else Q(symbol=name) | Q(name=name)
    if name and not (name.isprintable() and Instrument.objects.filter(named, exchange=exchange).exists()):
        raise InputError("INVALID_FIELD", f"{exchange} has no instrument or underlying {name!r}.")


@transaction.atomic
def restrict(*, exchange: str, name: str, client_id: str, access: str, since: date) -> None:
    check_subject(exchange=exchange, name=name, client_id=client_id)
    for each in (name, *looser_contracts(exchange=exchange, underlying=name, access=access, day=since)):
        Restriction.objects.update_or_create(
            {"access": access}, client_id=client_id, exchange=exchange, name=each, since=since
        )


def looser_contracts(*, exchange: str, underlying: str, access: str, day: date) -> dict[str, str]:
    """Returns the contracts with a looser restriction. These override their underlying's, so must be replaced too."""
    if not underlying:
        return {}
    rows = in_force(Restriction, day, client_id="", exchange=exchange, name__startswith=underlying)
    looser = {row.name: row.access for row in rows if loosens(access, row.access)}
    contracts = _derivatives().filter(exchange=exchange, symbol__in=looser)
    return {each.symbol: looser[each.symbol] for each in contracts if underlying_of(each.contract) == underlying}


def _derivatives() -> QuerySet[Instrument]:
    return Instrument.objects.exclude(exchange__in=CASH_VENUES)


def access_by_venue(*, name: str, client_id: str, day: date) -> dict[str, str]:
    """Returns the access in force on each venue. A contract with no row of its own has its underlying's."""
    found = dict.fromkeys(VENUES, Access.OPEN.value)
    for each in _derivatives().filter(symbol=name):
        rows = in_force(Restriction, day, client_id="", exchange=each.exchange, name=underlying_of(each.contract))
        found |= {row.exchange: row.access for row in rows}
    return found | {row.exchange: row.access for row in in_force(Restriction, day, client_id=client_id, name=name)}


def loosens(old: str, new: str) -> bool:
    return list(Access).index(Access(new)) < list(Access).index(Access(old))


def pinned_level() -> Level | None:
    pinned = PinnedDegradation.objects.first()
    return None if pinned is None else Level(pinned.level)


def pinned_name() -> str:
    return "AUTO" if (pinned := pinned_level()) is None else pinned.name


@transaction.atomic
def pin_level(level: Level | None) -> None:
    PinnedDegradation.objects.all().delete()
    if level is not None:
        PinnedDegradation.objects.create(level=level)
