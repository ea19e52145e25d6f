"""Makes orders. Checking and blocking are one step, so two requests cannot spend the same rupee."""

from msgspec.structs import replace

from common.venues import Phase
from common.wire.feed import Quote
from orders.commands import Done, Part, Place, Request
from orders.records import Order, Variety
from orders.rms.core import checks, varieties
from orders.rms.core.account import Account
from orders.rms.core.admission import Admission
from orders.rms.core.after_market import AfterMarket
from orders.rms.core.books import Books
from orders.rms.core.refusal import RefusalError, refuse_if
from orders.rms.core.routing import Lane, Router
from orders.states import Event, State
from risk import prices
from risk.margin.terms import Terms
from risk.terms import Objection

_REGULAR, _AMO = Variety.REGULAR, Variety.AMO


class Placing:
    def __init__(self, books: Books, router: Router, admission: Admission, after_market: AfterMarket) -> None:
        self._books = books
        self._router = router
        self._admission = admission
        self._after_market = after_market

    def place(self, account: Account, request: Request, place: Place) -> Done:
        books = self._books
        terms = checks.terms_of(books, place.exchange, place.symbol)
        checks.check_product(place.exchange, place.product)
        checks.check_lot(terms, place.quantity)
        quote = books.quote(terms.contract.token)
        if terms.band_percent:
            quote = prices.within_loaded_band(terms, quote)
        order = self.draft(request, place, terms, quote)
        later = varieties.slices(terms, place.quantity)[1:] if place.autoslice else ()
        if later:
            order.quantity, order.leg = place.quantity - sum(later), 1
        if order.disclosed:
            varieties.check_disclosed(order)
        if account.profile.needs_authorisation:
            refuse_if(checks.lack_of_authority(account, terms, place.product, place.side, place.quantity))
        template = replace(order) if later else order

        count, closable = 1 + len(later), account.portfolio.closable(terms, place.product, place.side)
        lane = Lane.NEW if (is_clients_own := request.is_clients_own) else Lane.RELEASED
        if place.quantity > closable:
            self._admission.admit(account, request, self._router.queued(place.exchange, lane), count)
            order.checks = checks.RATE
        is_exit = order.quantity <= closable
        objection = checks.hold(books, account, terms, order, quote, is_exit=is_exit)
        if objection and place.quantity <= closable:
            self._admission.admit(account, request, self._router.queued(place.exchange, lane), count)
        if is_clients_own:
            account.count_placed(request.app_id, count)

        self.enter(account, order, objection, Lane.EXIT if is_exit else lane)
        if not (later or objection):
            return Done(order.order_id)
        orders = [order]
        for leg, quantity in enumerate(later, 2):
            piece = replace(template, key="", quantity=quantity, parent_id=order.order_id, leg=leg)
            piece.disclosed, piece.checks = min(piece.disclosed, quantity), order.checks & checks.RATE
            self.check_and_enter(account, terms, piece, quote, lane)
            orders.append(piece)
        return Done(order.order_id, tuple(Part(each.order_id, each.code, each.message) for each in orders))

    def draft(self, request: Request, place: Place, terms: Terms, quote: Quote | None) -> Order:
        """The order as asked for, with no id yet."""
        contract = terms.contract
        trigger = checks.points(contract, place.trigger, "trigger_price") if place.trigger else 0
        is_stop = trigger > 0 and place.variety is not Variety.COVER
        priced_at = varieties.quote_at(contract.token, trigger, quote) if is_stop else quote
        limit, worst_price, protection_bp = checks.price(contract, place.side, place.pricing, priced_at)
        order = Order(
            0,
            request.client_id,
            request.app_id,
            request.wants_postbacks,
            request.key,
            place.variety,
            contract.exchange,
            contract.symbol,
            contract.token,
            place.side,
            place.product,
            place.validity,
            place.tag,
            self._books.market_us,
            place.quantity,
            limit,
            worst_price,
            protection_bp,
        )
        order.requested_us, order.placed_by = request.received_us, request.origin.actor
        order.disclosed, order.ttl_minutes, order.reduce_only = place.disclosed, place.ttl_minutes, place.reduce_only
        order.algo_id = place.algo_id or request.algo_id
        if is_stop:
            order.trigger, order.is_waiting = trigger, True
            varieties.check_trigger(contract, place.side, trigger, quote)
            if not protection_bp:
                varieties.check_stop_limit(place.side, limit, trigger)
        if place.variety is not _REGULAR:
            self._draft_variety(order, place, terms, quote, trigger)
        return order

    def _draft_variety(self, order: Order, place: Place, terms: Terms, quote: Quote | None, trigger: int) -> None:
        if place.variety is Variety.AMO:
            if self._books.phases.get(place.exchange, Phase.CLOSED) is not Phase.CLOSED:
                raise RefusalError("MARKET_OPEN", f"`variety` amo is taken only while {place.exchange} is closed.")
        elif place.variety is Variety.COVER:
            order.stop, limit = trigger, 0 if order.protection_bp else order.price
            varieties.check_cover_stop(terms.contract, place.side, trigger, limit, quote)
        elif place.variety is Variety.ICEBERG:
            order.leg, order.legs, order.total_quantity = 1, place.legs, place.quantity
            order.leg_quantity = varieties.leg_quantity(terms, place.quantity, place.legs, place.leg_quantity)
            order.quantity = order.leg_quantity
        else:
            order.auction_number = place.auction_number

    def check_and_enter(self, account: Account, terms: Terms, order: Order, quote: Quote | None, lane: Lane) -> None:
        is_exit = order.quantity <= account.portfolio.closable(terms, order.product, order.side)
        objection = checks.lack_of_authority(account, terms, order.product, order.side, order.quantity)
        objection = objection or checks.hold(self._books, account, terms, order, quote, is_exit=is_exit)
        self.enter(account, order, objection, Lane.EXIT if is_exit else lane)

    def enter(self, account: Account, order: Order, objection: Objection | None, lane: Lane) -> None:
        books = self._books
        books.enrol(account, order)
        if objection:
            books.record(order, Event.PLACED, State.REJECTED, objection.code, objection.message)
        elif order.variety is _AMO:
            books.record(order, Event.PLACED, State.AMO_QUEUED)
            self._after_market.add(order)
        else:
            self._router.submit(order, Event.PLACED, State.VALIDATED, lane)

    def next_leg(self, filled: Order) -> None:
        """Of an iceberg. It is checked like any order, and a leg that is rejected is the last."""
        books, terms = self._books, self._books.terms[filled.exchange, filled.symbol]
        quote = prices.within_loaded_band(terms, books.quote(filled.token))
        leg = books.offspring(filled)
        leg.legs, leg.leg_quantity, leg.total_quantity = filled.legs, filled.leg_quantity, filled.total_quantity
        leg.quantity = filled.remaining_quantity if leg.leg == leg.legs else leg.leg_quantity
        leg.validity, leg.ttl_minutes, leg.reduce_only = filled.validity, filled.ttl_minutes, filled.reduce_only
        leg.disclosed = filled.disclosed and varieties.fitted_disclosed(filled.disclosed, leg.quantity)
        checks.price_again(terms.contract, leg, quote)
        self.check_and_enter(books.accounts[leg.client_id], terms, leg, quote, Lane.RELEASED)
