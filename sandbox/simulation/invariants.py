"""What must hold after every commit and every step of the exchange, and what must hold once all is quiet."""

from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from orders.gateway import fix
from orders.gateway.fix import Fields, Tag
from orders.model.account import Account, AccountChange
from orders.model.commands import RequestType
from orders.model.numbering import date_of
from orders.model.records import Adjustment, Conversion, DisputedReport, Order
from orders.model.states import FINAL, KITE_STATUS, Event, State
from reconciliation import compare
from risk.delivery import Expiring
from risk.vocabulary import Product, Side
from sandbox.exchange.control.views import member_records
from sandbox.simulation import order_invariants, require
from sandbox.simulation.broker import DecidedBatch
from sandbox.simulation.database import Database
from sandbox.simulation.oracle import facts
from sandbox.simulation.reconciler import AT_REST
from sandbox.simulation.venue import MEMBER, Venue


class Invariants:
    def __init__(self, database: Database, venue: Venue) -> None:
        self.exchange_has_lied = False  # it has denied an order that it held
        self.fills_may_be_withheld = False
        self.cancelled: set[int] = set()  # the orders whose cancel a client was told had been taken
        self._database = database
        self._state = venue.state
        self._seqs = Counter[str]()
        self._booked: set[tuple[str, int]] = set()
        self._keys: dict[tuple[str, str], int] = {}
        self._mornings: Mapping[str, facts.Account] = {}
        self._is_late = False
        self._issued: set[int] = set()  # every order id, even those that a restore has lost
        self._restored: set[int] = set()  # the orders that were made before the latest restore
        self._is_catching_up = False  # with the exchange, after a restore
        venue.on_order = self._order_arrives

    def begin_day(self, accounts: Mapping[str, facts.Account], *, is_late: bool) -> None:
        """Records the day's opening accounts. `is_late` means that the last end of day has yet to run."""
        self._mornings, self._is_late = accounts, is_late

    def restored(self, lost: Database) -> None:
        """Resets the checks once a backup is in place. `lost` is the database that it replaced."""
        database, self._is_catching_up = self._database, True
        self._seqs = Counter({client_id: client.seq for client_id, client in database.clients.items()})
        self._booked = {(trade.trade_number, int(trade.exchange_order_id)) for trade in database.trades}
        self._keys, self._restored = {}, set(self._issued)
        self.cancelled.clear()
        self._mornings = {
            client_id: each
            for client_id, each in self._mornings.items()
            if not any(isinstance(row, Adjustment) for row in lost.clients[client_id].unposted)
        }

    def caught_up(self) -> None:
        self._is_catching_up = False

    def replied(self, client_id: str, key: str, order_id: int) -> None:
        require(order_id in self._database.orders, f"Order {order_id} was returned before it was committed.")
        require(self._keys.setdefault((client_id, key), order_id) == order_id, f"The key {key} made two orders.")

    def committed(self, taken: DecidedBatch) -> None:
        disputed = [row.cause for row in taken.batch.rows if isinstance(row, DisputedReport)]
        require(not disputed, f"A true report was disputed: {disputed}")
        if self._database.restores.is_halted:
            sent = [each for each in taken.batch.instructions if each.verb is RequestType.NEW]
            require(not sent, f"A halted broker sent {sent}.")
        for client_id, change in taken.batch.changes.items():
            fills = (*self._state.yesterday.fills, *self._state.today.fills) if change.trades else ()
            made = {(str(fill.trade_number), fill.order_id): fill for fill in fills}
            for trade in change.trades:
                identity = (trade.trade_number, int(trade.exchange_order_id))
                require(identity not in self._booked, f"Trade {trade.trade_number} was booked twice.")
                self._booked.add(identity)
                fill = made.get(identity)
                require(fill and (fill.quantity, fill.price) == (trade.quantity, trade.price), "A fill was invented.")
                there = self._state.find_order(MEMBER, str(trade.order_id))
                require(there is None or there.id == identity[1], f"Trade {trade.trade_number} is another order's.")
            for event in change.events:
                self._seqs[client_id] += 1
                require(event.seq == self._seqs[client_id], f"The updates of {client_id} skip or repeat a number.")
                if event.version == 1 and event.event is not Event.RECOVERED:
                    require(event.order_id not in self._issued, f"The id {event.order_id} was given out twice.")
                    self._issued.add(event.order_id)
                if not self._is_catching_up:
                    self._check_against_exchange(event)
            self._check_against_rows(change, taken)
            if not self._is_catching_up and any(event.product is Product.CNC for event in change.events):
                self._check_not_overspent(client_id)
            own = self._database.clients[client_id].orders.values()
            linked = [order for order in own if (order.parent_id or order.order_id) not in self._restored]
            order_invariants.check_legs(linked, exchange_has_lied=self.exchange_has_lied)

    def at_rest(self) -> None:
        found = self.unrest()
        require(not found, found)
        keys = [(order.client_id, order.key) for order in self._database.orders.values() if order.key]
        require(len(set(keys)) == len(keys), "A key made two orders.")
        if not self.exchange_has_lied:
            order_invariants.check_only_reduced(self._database.orders, self._state, self._plain_mornings())
        for client_id in self._database.clients:
            self._check_not_overspent(client_id)

    def unrest(self) -> str:
        """Describes the at-rest invariants that do not hold yet, if any. They may hold after more time."""
        return " ".join(self._unrest())

    def _unrest(self) -> Iterator[str]:
        database, day, records = self._database, self._state.day, member_records(self._state, MEMBER)
        there = {int(record.cl_ord_id): record for record in records.orders}
        orders = [o for id_, o in database.orders.items() if date_of(id_) == day or id_ in there or not o.is_finished]
        trades = [trade for trade in database.trades if trade.trade_date == day]
        if pending := [order.order_id for order in orders if order.state not in AT_REST]:
            yield f"Orders {pending} never came to rest."
        # A fill that is only in the trade file cannot be booked, but it must be known of and its margin kept.
        short = {order.order_id: order for order in orders if order.exchange_filled > order.filled_quantity}
        if short and not self.fills_may_be_withheld:
            yield f"Fills are still awaited for {list(short)}."
        for order_id, order in short.items():
            if order.exchange_filled != there[order_id].filled:
                yield f"Order {order_id} has fills that we know nothing of."
            if order.held_quantity < there[order_id].filled - order.filled_quantity:
                yield "An awaited fill holds no margin."
        whole = [order for order in orders if order.order_id not in short]
        differences = compare.trade_differences(trades, records.trades)
        yield from (text for text in differences if not any(str(order_id) in text for order_id in short))
        yield from compare.order_differences(whole, [each for id_, each in there.items() if id_ not in short])
        yield from compare.hold_differences(whole, trades)
        yield from order_invariants.open_order_violations(orders, self._state)
        excuses = (Event.REQUEST_FAILED, Event.EXPIRED_IN_QUEUE)
        told = {event.order_id for event in database.events if event.event in excuses}
        for order in (database.orders[order_id] for order_id in sorted(self.cancelled - told)):
            if not (order.state in FINAL or (order.is_protecting and not (order.stop or order.is_waiting))):
                yield f"The cancel of {order.order_id} was silently dropped."

    def _order_arrives(self, fields: Fields) -> None:
        require(Tag.ACCOUNT in fields and Tag.COMPLIANCE_ID in fields, "An order has no client or no algo id.")
        order = self._database.orders.get(order_id := int(fields[Tag.CL_ORD_ID]))
        require(order is not None and order.line, f"Order {order_id} was sent before SENT was committed.")
        require(self._state.find_order(MEMBER, str(order_id)) is None, f"Order {order_id} was sent twice.")
        is_disowned = order is not None and order.state in FINAL
        require(not is_disowned, f"Order {order_id} arrived after its client was told that it was over.")

    def _check_against_exchange(self, order: Order) -> None:
        there = self._state.find_order(MEMBER, str(order.order_id))
        if order.state is State.NOT_PLACED:
            require(there is None or self.exchange_has_lied, f"Order {order.order_id} is NOT_PLACED, yet was placed.")
        elif order.state in FINAL:
            told = KITE_STATUS[order.state]
            require(there is None or not there.leaves, f"Order {order.order_id} is {told}, yet can still fill.")
        require(order.filled_quantity <= (there.filled if there else 0), f"Order {order.order_id} is overfilled.")

    def _check_against_rows(self, change: AccountChange, taken: DecidedBatch) -> None:
        """Checks that the account's rows give the RMS's figures, unless an end of day or new rates are due."""
        client_id, day = change.client_id, taken.day
        stored = self._database.account(client_id, day)
        if not (taken.terms and day and change.usage and change.usage.revision == stored.carried.revision):
            return
        terms = self._database.terms | taken.terms
        rebuilt = Account(stored, terms, day.trading_date, day.closed_today).portfolio
        usage = rebuilt.usage_in_detail()
        usage.expiring, found = _sorted(usage.expiring), change.usage
        found.expiring = _sorted(found.expiring)
        require(found == usage, f"{client_id} has {found}, and its rows give {usage}.")
        # A conversion drops the account's view, so the batch's copies of positions need not follow it.
        for key, position in change.positions.items() if client_id not in taken.batch.adjusted else ():
            its = rebuilt.positions[key]
            require(position == its, f"{client_id} has {position}, and its rows give {its}.")

    def _plain_mornings(self) -> dict[str, facts.Account]:
        """The opening accounts of the clients whose positions have changed only by today's trades."""
        if self._is_late:
            return {}
        converted = {
            row.client_id
            for client in self._database.clients.values()
            for row in client.rows
            if isinstance(row, Adjustment)
            and isinstance(row.change, Conversion)
            and row.trading_date == self._state.day
        }
        return {client_id: each for client_id, each in self._mornings.items() if client_id not in converted}

    def _check_not_overspent(self, client_id: str) -> None:
        """Checks, by the exchange's orders, that the client could pay and deliver even if every open order filled."""
        client, morning = self._database.clients[client_id], self._plain_mornings().get(client_id)
        if self.exchange_has_lied or morning is None or client.closing.carried.day == self._state.day:
            return
        paid, sold = 0, Counter[int]()
        for there in self._state.today.by_id.values():
            if there.request.client == client_id:
                order = self._database.orders[int(there.request.cl_ord_id)]
                if order.product is Product.CNC and order.side is Side.BUY:
                    paid += there.filled_value + there.leaves * there.terms.price
                    sold[order.token] -= there.filled
                elif order.product is Product.CNC and there.request.side == fix.Side.SELL:
                    paid -= there.filled_value
                    sold[order.token] += there.filled + there.leaves
        cash = max(0, client.balances.cash_paise)
        require(paid <= cash, f"{client_id} could spend {paid} paise of {cash}.")
        for token, count in sold.items():
            held = morning.holdings[token] + morning.position(token, Product.CNC).quantity
            require(count <= held, f"{client_id} could sell {count} shares of {held}.")


def _sorted(expiring: tuple[Expiring, ...]) -> tuple[Expiring, ...]:
    """Sorts the legs, which otherwise come in the order in which they were first seen."""
    return tuple(replace(each, legs=tuple(sorted(each.legs))) for each in expiring)
