"""Each night's margin statements, and the shortfalls among them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from django.db.models import Sum
from msgspec.structs import replace

from backoffice.figures import Rebasing
from backoffice.reports.models import MarginStatement
from backoffice.reports.standing import Standing, standings
from backoffice.reports.table import Column, Kind, Period, Report
from backoffice.selectors import history
from common.money import PAISE_PER_RUPEE, grouped, rupees_text
from ledger.models import Leg
from marketdata.selectors import trading_days
from orders import selectors
from orders.models import MarginSnapshot
from orders.numbering import PARTITIONS
from risk.carried import Lot
from risk.models import Carry
from risk.terms import Product

BATCH = 500
LONGEST_BREAK = timedelta(days=10)

# The clearing corporation's penalty for one day, in basis points of the shortfall.
SMALL_BP, USUAL_BP, REPEATED_BP = 50, 100, 500
SMALL_PAISE, SMALL_PERCENT = 100_000 * PAISE_PER_RUPEE, 10
DAYS_RUNNING, DAYS_IN_MONTH = 3, 5

SHORTFALL_COLUMNS = (
    Column("day", "Date", Kind.DATE),
    Column("client_id", "Client", Kind.TEXT),
    Column("required", "Required at the close", Kind.MONEY),
    Column("funds", "Funds at the close", Kind.MONEY),
    Column("peak_required", "Required at the peak", Kind.MONEY),
    Column("peak_funds", "Funds at the peak", Kind.MONEY),
    Column("shortfall", "Shortfall", Kind.MONEY),
    Column("days_running", "Days running", Kind.QUANTITY),
    Column("penalty", "Penalty", Kind.MONEY),
)


class Moment(NamedTuple):
    required: int
    funds: int

    @property
    def shortfall(self) -> int:
        """A debit beyond the margin is a debt, and no more of a shortfall."""
        return max(0, self.required - max(0, self.funds))


def penalty_paise(worst: Moment, *, days_running: int, days_in_month: int) -> int:
    """Both counts include the day itself."""
    if days_running > DAYS_RUNNING or days_in_month > DAYS_IN_MONTH:
        rate = REPEATED_BP
    elif worst.shortfall < SMALL_PAISE and worst.shortfall * 100 < worst.required * SMALL_PERCENT:
        rate = SMALL_BP
    else:
        rate = USUAL_BP
    return (worst.shortfall * rate + 5000) // 10_000


def record(day: date, progress: Callable[[int, int], None]) -> str:
    """For each client whose `day` is closed. A statement, once made, stands."""
    made = MarginStatement.objects.filter(day=day)
    # A later close replaces the positions that this one left.
    closed = Carry.objects.filter(day=day).values_list("client_id")
    due = [client for (client,) in closed.difference(made.values_list("client_id")).order_by("client_id")]
    for start in range(0, len(due), BATCH):
        with selectors.snapshot():
            statements = list(_statements(due[start : start + BATCH], day))
        MarginStatement.objects.bulk_create(statements, ignore_conflicts=True)
        progress(start + len(statements), len(due))
    short = made.filter(shortfall__gt=0)
    total = rupees_text(short.aggregate(total=Sum("shortfall"))["total"] or 0)
    return f"Made {grouped(made.count())}, of which {grouped(short.count())} short, by {total} in all."


def shortfalls(period: Period) -> Report:
    short = MarginStatement.objects.filter(day__range=period, shortfall__gt=0).order_by("day", "-shortfall", "client")
    rows = [[getattr(each, column.key) for column in SHORTFALL_COLUMNS] for each in short]
    return Report("Margin shortfalls", period, SHORTFALL_COLUMNS, rows)


def _statements(client_ids: Sequence[str], day: date) -> Iterator[MarginStatement]:
    peaks: defaultdict[str, list[Moment]] = defaultdict(list)
    for each in MarginSnapshot.objects.filter(trading_date=day, client_id__in=client_ids):
        peaks[each.client_id].append(Moment(each.required_paise, each.funds_paise))

    day_before = trading_days("NSE", day - LONGEST_BREAK, day - timedelta(days=1))[-1]
    since = min(day.replace(day=1), day_before)
    earlier: defaultdict[str, dict[date, int]] = defaultdict(dict)
    for short in MarginStatement.objects.filter(client__in=client_ids, day__gte=since, day__lt=day, shortfall__gt=0):
        earlier[short.client_id][short.day] = short.days_running

    for client_id, standing in _standings_at_close(client_ids, day).items():
        peak = max(peaks[client_id], key=_severity, default=None)
        close = Moment(standing.required, standing.cash + standing.collateral)
        worst = max(close, peak or close, key=_severity)
        running = earlier[client_id].get(day_before, 0) + 1 if worst.shortfall else 0
        in_month = 1 + sum(other.month == day.month for other in earlier[client_id])
        yield MarginStatement(
            client_id=client_id,
            day=day,
            cash=standing.cash,
            collateral=standing.collateral,
            span=standing.span,
            exposure=standing.exposure,
            other=standing.required - standing.span - standing.exposure,
            peak_required=peak.required if peak else None,
            peak_funds=peak.funds if peak else None,
            shortfall=worst.shortfall,
            days_running=running,
            penalty=penalty_paise(worst, days_running=running, days_in_month=in_month),
        )


def _severity(moment: Moment) -> tuple[int, int]:
    return moment.shortfall, moment.required


def _standings_at_close(client_ids: Collection[str], day: date) -> dict[str, Standing]:
    """Without the orders, trades and money that have come since, in case the day is closed late."""
    stored = selectors.stored_accounts(client_ids, selectors.day_of(range(PARTITIONS)), with_finished=False)
    since = Leg.objects.filter(client__in=client_ids, instrument=None, entry__dated__gt=day)
    for client_id, amount in since.exclude(entry__key__startswith="opening:").values_list("client", "amount"):
        stored[client_id].balances.cash_paise -= amount
    for each in stored.values():
        each.orders, each.trades, each.adjustments = [], [], []
        if any(lot.is_rebased for lot in each.carried.lots):
            rebasings = [rebasing for closed in history(each.client_id, day, day) for rebasing in closed.rebasings]
            each.carried = replace(each.carried, lots=tuple(_as_traded(lot, rebasings) for lot in each.carried.lots))
    return standings(stored.values(), day)


def _as_traded(lot: Lot, rebasings: Sequence[Rebasing]) -> Lot:
    """The close has adjusted contracts for tomorrow's corporate actions, but the day's rates are for the old ones."""
    for each in rebasings if lot.product is not Product.MTF else ():
        if (each.exchange, each.new_symbol, each.new_quantity) == (lot.exchange, lot.symbol, lot.quantity):
            mark = (abs(lot.quantity) * lot.mark + each.cost_cut_paise) // abs(each.old_quantity)
            return replace(lot, symbol=each.symbol, quantity=each.old_quantity, mark=mark)
    return lot
