"""Checks on what the clients and the sampler saw. None passes without evidence."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from marketdata.venue_records import VenueRecords
from sandbox.drill.drill_log import Check, Sample, percentile
from sandbox.drill.load_clients import ClientRequest, OrderUpdateTimes

UNKNOWN_LIMIT_S = 30
PRICE_REFUSALS = frozenset(("PRICES_STALE", "PRICE_UNKNOWN"))

OrdersById = Mapping[str, Mapping[str, Any]]


def unknown_orders_resolve(samples: Sequence[Sample], began_at: float, ended_at: float) -> Check:
    """Checks the longest time between two samples with no UNKNOWN order, so time without samples counts too."""
    what = f"UNKNOWN orders resolve within {UNKNOWN_LIMIT_S} s"
    if not samples:
        return Check(what, "the RMS was never sampled", False)
    if samples[-1].unknown:
        return Check(what, f"{samples[-1].unknown} were still UNKNOWN at the end", False)
    clear_at = [began_at, *(sample.at for sample in samples if not sample.unknown), ended_at]
    longest_s = max(later - earlier for earlier, later in itertools.pairwise(clear_at))
    return Check(what, f"the longest spell was {longest_s:.0f} s", longest_s < UNKNOWN_LIMIT_S)


def acknowledgement_waits(taps: Iterable[ClientRequest], heard: Mapping[str, OrderUpdateTimes]) -> list[float]:
    """Seconds until each order's acknowledgement reached its socket; infinite if it had none and never ended."""
    orders = ((tap, heard.get(each, OrderUpdateTimes())) for tap in taps if tap.places for each in tap.order_ids)
    return [
        (each.acknowledged_at or math.inf) - tap.due_at
        for tap, each in orders
        if each.acknowledged_at or not each.ended_at
    ]


def cancel_waits(taps: Iterable[ClientRequest], heard: Mapping[str, OrderUpdateTimes]) -> list[float]:
    """Seconds from each accepted cancel until the client's socket reported the order's end."""
    ends = ((tap, heard.get(tap.cancels, OrderUpdateTimes()).ended_at) for tap in taps if tap.cancels and tap.order_ids)
    return [(ended_at or math.inf) - tap.due_at for tap, ended_at in ends if not 0 < ended_at < tap.due_at]


def cancels_are_confirmed(waits: Sequence[float]) -> Check:
    confirmed = sum(map(math.isfinite, waits))
    return Check(
        "Every cancel that was taken is confirmed", f"{confirmed} of {len(waits)}", 0 < confirmed == len(waits)
    )


def cancels_go_first(cancels: Sequence[float], acknowledgements: Sequence[float], shed: int) -> Check:
    cancelling, placing = percentile(cancels, 90), percentile(acknowledgements, 50)
    measured = f"cancels take {ms(cancelling)} at p90 and {shed} were shed; new orders take {ms(placing)} at p50"
    return Check("Cancels go first", measured, cancelling < placing < math.inf and not shed)


def a_flood_stops_only_its_sender(taps: Sequence[ClientRequest], books: OrdersById) -> Check:
    """Checks that only the flooding client was throttled. `taps` are every client's requests during the flood."""
    flood, others = [tap for tap in taps if tap.is_flood], [tap for tap in taps if not tap.is_flood]
    refused = sum(429 in tap.statuses for tap in flood)
    shed = sum(
        not {429, 503}.isdisjoint(tap.statuses) or (tap.places and "NOT_SENT" in _codes(tap, books)) for tap in others
    )
    measured = f"{refused} of its {len(flood)} exits were refused, and {shed} of the others' {len(others)} requests"
    return Check(
        "A flood of exits stops only its sender", measured, 0 < refused < len(flood) and 0 == shed < len(others)
    )


def prices_are_lacked_only_in_faults(
    taps: Sequence[ClientRequest], books: OrdersById, silences: Sequence[tuple[float, float]]
) -> Check:
    """Checks that orders were rejected for lack of prices only during faults that interrupt prices."""
    refused = [tap for tap in taps if tap.places and not PRICE_REFUSALS.isdisjoint(_codes(tap, books))]
    stray = sum(not any(tap.due_at <= end and start <= tap.answered_at for start, end in silences) for tap in refused)
    measured = f"{len(refused) - stray} in those faults, and {stray} at other times"
    return Check("Orders are refused for want of prices only in faults that stop them", measured, not stray)


def every_kind_was_traded(taps: Sequence[ClientRequest], journal: VenueRecords) -> Check:
    at_exchange = {order.cl_ord_id: order for order in journal.orders}
    placed = (at_exchange.get(each) for tap in taps if tap.places and tap.is_derivative for each in tap.order_ids)
    filled = sum(order is not None and order.filled > 0 for order in placed)
    modified = sum(
        tap.modifies in at_exchange and at_exchange[tap.modifies].quantity == tap.quantity
        for tap in taps
        if tap.modifies
    )
    measured = f"{filled} F&O orders filled, and {modified} modifies stand at the exchange"
    return Check("Futures, options and modifies reached the exchange", measured, filled > 0 and modified > 0)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"


def _codes(tap: ClientRequest, books: OrdersById) -> set[str]:
    """A request's rejection codes, from its replies and from the order book."""
    # An order that was placed may since have taken the code of a modify or a cancel.
    rows = [books[each] for each in tap.order_ids if each in books]
    return {*tap.codes, *(row["status_code"] for row in rows if row["status"] == "REJECTED")}
