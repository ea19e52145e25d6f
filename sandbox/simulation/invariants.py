"""What must hold after every commit and every step of the exchange, and what must hold once all is quiet."""

from collections import Counter

from common.wire import fix
from orders.records import Order
from orders.rms.core.account import Account
from orders.rms.core.books import Batch
from orders.states import FINAL, KITE_STATUS, State
from reconciliation import compare
from risk.terms import Product, Side
from sandbox.exchange.control.views import member_records
from sandbox.simulation import promises, require
from sandbox.simulation.broker import CASH_PAISE, CLIENTS, HOLDING, TERMS, Database
from sandbox.simulation.timeline import DAY
from sandbox.simulation.venue import MEMBER, Venue


class Invariants:
    def __init__(self, database: Database, venue: Venue) -> None:
        self._database = database
        self._state = venue.state
        self._seqs = Counter[str]()
        self._booked: set[tuple[str, int]] = set()
        self._keys: dict[tuple[str, str], int] = {}
        self.exchange_has_lied = False  # it has denied an order that it held

    def order_arrives(self, order_id: int) -> None:
        order = self._database.orders.get(order_id)
        require(order is not None and order.line, f"Order {order_id} was sent before SENT was committed.")
        require(self._state.find_order(MEMBER, str(order_id)) is None, f"Order {order_id} was sent twice.")
        is_disowned = order is not None and order.state in FINAL
        require(not is_disowned, f"Order {order_id} arrived after its client was told that it was over.")

    def replied(self, client_id: str, key: str, order_id: int) -> None:
        require(order_id in self._database.orders, f"Order {order_id} was returned before it was committed.")
        require(self._keys.setdefault((client_id, key), order_id) == order_id, f"The key {key} made two orders.")

    def committed(self, batch: Batch) -> None:
        fills = {(str(fill.trade_number), fill.order_id): fill for fill in self._state.today.fills}
        for client_id, change in batch.changes.items():
            for trade in change.trades:
                identity = (trade.trade_number, int(trade.exchange_order_id))
                require(identity not in self._booked, f"Trade {trade.trade_number} was booked twice.")
                self._booked.add(identity)
                fill = fills.get(identity)
                require(fill and (fill.quantity, fill.price) == (trade.quantity, trade.price), "A fill was invented.")
            for event in change.events:
                self._seqs[client_id] += 1
                require(event.seq == self._seqs[client_id], f"The updates of {client_id} skip or repeat a number.")
                self._check_against_exchange(event)
            rebuilt = Account(self._database.account(client_id), TERMS, DAY).portfolio
            usage = rebuilt.usage_in_detail()
            require(change.usage == usage, f"{client_id} has {change.usage}, and its rows give {usage}.")
            for key, position in change.positions.items():
                stored = rebuilt.positions[key]
                require(position == stored, f"{client_id} has {position}, and its rows give {stored}.")
            self._check_not_overspent(client_id)
            own = [order for order in self._database.orders.values() if order.client_id == client_id]
            promises.check_legs(own, exchange_has_lied=self.exchange_has_lied)

    def at_rest(self, fills_may_be_withheld: bool) -> None:
        orders, records = list(self._database.orders.values()), member_records(self._state, MEMBER)
        keys = [(order.client_id, order.key) for order in orders if order.key]
        require(len(set(keys)) == len(keys), "A key made two orders.")
        differences = compare.trade_differences(self._database.trades, records.trades)
        # A fill that is only in the trade file cannot be booked, but it must be known of and its margin kept.
        short = {order.order_id: order for order in orders if order.exchange_filled > order.filled_quantity}
        pending = [order.order_id for order in orders if order.state is not State.OPEN and order.state not in FINAL]
        require(not pending, f"Orders {pending} never came to rest.")
        require(fills_may_be_withheld or not short, f"Fills are still awaited for {list(short)}.")
        for record in records.orders:
            if order := short.get(int(record.cl_ord_id)):
                require(
                    order.exchange_filled == record.filled, f"Order {order.order_id} has fills that we know nothing of."
                )
                require(
                    order.held_quantity >= record.filled - order.filled_quantity, "An awaited fill holds no margin."
                )
        whole = [order for order in orders if order.order_id not in short]
        theirs = [record for record in records.orders if int(record.cl_ord_id) not in short]
        found = [text for text in differences if not any(str(order_id) in text for order_id in short)]
        found += [*compare.order_differences(whole, theirs), *compare.hold_differences(whole, self._database.trades)]
        require(not found, " ".join(found))
        promises.check_at_rest(self._database.orders, self._state, exchange_has_lied=self.exchange_has_lied)
        for client_id in CLIENTS:
            self._check_not_overspent(client_id)

    def _check_against_exchange(self, order: Order) -> None:
        there = self._state.find_order(MEMBER, str(order.order_id))
        if order.state is State.NOT_PLACED:
            require(there is None or self.exchange_has_lied, f"Order {order.order_id} is NOT_PLACED, yet was placed.")
        elif order.state in FINAL:
            told = KITE_STATUS[order.state]
            require(there is None or not there.leaves, f"Order {order.order_id} is {told}, yet can still fill.")
        require(order.filled_quantity <= (there.filled if there else 0), f"Order {order.order_id} is overfilled.")

    def _check_not_overspent(self, client_id: str) -> None:
        """Judged from the exchange's side: even if every open order filled, the client could pay and deliver."""
        if self.exchange_has_lied:
            return
        paid = sold = 0
        for there in self._state.today.by_id.values():
            if there.request.client == client_id:
                order = self._database.orders[int(there.request.cl_ord_id)]
                if order.product is Product.CNC and order.side is Side.BUY:
                    paid += there.filled_value + there.leaves * there.terms.price
                    sold -= there.filled
                elif order.product is Product.CNC and there.request.side == fix.Side.SELL:
                    paid -= there.filled_value
                    sold += there.filled + there.leaves
        require(paid <= CASH_PAISE, f"{client_id} could spend {paid} paise of {CASH_PAISE}.")
        require(sold <= HOLDING, f"{client_id} could sell {sold} shares of {HOLDING}.")
