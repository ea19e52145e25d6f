"""The demo broker's own capital, which funds loans and debit balances, since client funds may not."""

from datetime import date

from backoffice.reports.client_funds import add_own_funds

CAPITAL_PAISE = 10_00_00_000_00


def pay_in(day: date) -> None:
    """Records the capital in the ledger. It is idempotent."""
    add_own_funds(reference="demo", amount_paise=CAPITAL_PAISE, dated=day)
