"""Does what staff do after a restore, with `reconciliation.restores`' own comparison."""

from collections.abc import Mapping
from random import Random

from orders.model.commands import BY_BROKER, Recover
from orders.model.numbering import date_of
from orders.model.records import Order
from reconciliation import orphans
from sandbox.exchange.control.views import member_records
from sandbox.simulation.database import Database
from sandbox.simulation.venue import MEMBER, Venue


def compare(database: Database, venue: Venue) -> orphans.Comparison:
    today, records = venue.state.day, member_records(venue.state, MEMBER)
    theirs, terms = orphans.issued_by_rms(records.orders), database.terms
    ours = orphans.OurRecords(
        database.clients,
        [o for id_, o in database.orders.items() if date_of(id_) == today or id_ in theirs or not o.is_finished],
        [trade for trade in database.trades if trade.trade_date == today],
        {each.contract.token: each.contract for each in [*terms.values(), *map(terms.__getitem__, database.listed)]},
    )
    return orphans.compare_orders(today, ours, theirs, records.trades)


def adoptions(found: orphans.Comparison, lost: Mapping[int, Order], venue: Venue, chance: Random) -> list[Recover]:
    """Commands that adopt the orphan orders with their original products, and cancel about half of them."""
    return [
        orphans.adoption_command(
            each, each.contract, venue.state.day, BY_BROKER, product, cancels=chance.random() < 0.5
        )
        for each in found.orphans
        if each.contract
        for product in [lost[int(each.record.cl_ord_id)].product]
    ]
