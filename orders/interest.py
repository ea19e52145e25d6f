"""Interest on the money that the broker has lent for MTF positions, posted to the ledger for each night."""

from datetime import date, timedelta

from msgspec.structs import replace

from common.money import rupees_text
from ledger import services
from ledger.models import Book, Entry
from orders import models, selectors
from orders.numbering import PARTITIONS
from orders.records import Conversion
from orders.rms.core.account import Account, StoredAccount
from risk.margin.terms import MILLION
from risk.terms import Product

# How far back nights are made up for, after the worker has been away.
MAX_NIGHTS = 31
CHARGED_UNTIL = "MTF interest charged until"  # in the cache


def charge_mtf_interest() -> None:
    """Up to last night. Each night's entry has a key of its own, so this can be repeated."""
    day = selectors.day_of(range(PARTITIONS))
    if day is None:
        return
    traded = models.Trade.objects.filter(product=Product.MTF, trade_date__lt=day.trading_date)
    converted = models.Adjustment.objects.filter(change__new=Product.MTF, trading_date__lt=day.trading_date)
    for client_id in {*traded.values_list("client_id", flat=True), *converted.values_list("client_id", flat=True)}:
        with selectors.snapshot():
            stored = selectors.stored_accounts([client_id], day, with_finished=False)[client_id]
        days = [trade.trade_date for trade in stored.trades if trade.product is Product.MTF]
        days += [each.trading_date for each in stored.adjustments if isinstance(each.change, Conversion)]
        count = min(MAX_NIGHTS, (day.trading_date - min(days)).days)
        nights = (day.trading_date - timedelta(days=ago) for ago in range(count, 0, -1))
        keys = {f"mtf-interest:{client_id}:{night}": night for night in nights}
        charged = set(Entry.objects.filter(key__in=keys).values_list("key", flat=True))
        for key, night in keys.items():
            if key not in charged:
                _charge(stored, night, key)


def _charge(stored: StoredAccount, night: date, key: str) -> None:
    then = replace(
        stored,
        orders=[],
        trades=[trade for trade in stored.trades if trade.trade_date <= night],
        adjustments=[each for each in stored.adjustments if each.trading_date <= night],
    )
    with selectors.snapshot():
        margins = Account(then, selectors.terms_of(selectors.names_in([then]), night), night).portfolio.margins
    loans = [
        (leg.cost * (MILLION - leg.terms.rate_of(Product.MTF)) // MILLION, leg.terms.mtf_interest)
        for leg in margins.legs()
        if leg.product is Product.MTF and leg.quantity > 0
    ]
    if interest := (sum(lent * rate for lent, rate in loans) + MILLION // 2) // MILLION:
        narration = f"MTF interest on {rupees_text(sum(lent for lent, _ in loans))} for the night of {night}"
        services.debit(client_id=stored.client_id, amount_paise=interest, to=Book.INCOME, key=key, narration=narration)
