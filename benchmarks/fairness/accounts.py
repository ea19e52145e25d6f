"""Opens the accounts, and prints their credentials. It runs in the demo's `shell`."""

import msgspec

from accounts.limits import KITE_LIMITS, LOAD_LIMITS
from backoffice.onboarding import open_account
from benchmarks import crowd
from benchmarks.fairness.clients import SHARE, SHARES_HELD, Cast
from ledger.balances import OpeningHolding


def open_all() -> None:
    held = [OpeningHolding(SHARE["exchange"], SHARE["tradingsymbol"], SHARES_HELD, SHARES_HELD * 1400_00)]
    opened = [
        open_account(
            client_id=f"FAIR{number}",
            name="Load Client",
            cash_paise=crowd.CASH_PAISE,
            holdings=held,
            limits=LOAD_LIMITS | crowd.UNLIMITED if role == "counterparty" else KITE_LIMITS,
            with_password=False,
        )
        for number, role in enumerate(Cast._fields)
    ]
    print(msgspec.json.encode(opened).decode())
