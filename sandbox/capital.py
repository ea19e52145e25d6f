"""The demo broker's own money, from which it funds loans and debits. Clients' money may never do that."""

from datetime import date

from backoffice.reports.cover import add_own_funds

CAPITAL_PAISE = 10_00_00_000_00


def pay_in(day: date) -> None:
    """Once, however often it is called."""
    add_own_funds(reference="demo", amount_paise=CAPITAL_PAISE, dated=day)
