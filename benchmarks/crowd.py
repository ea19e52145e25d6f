"""Accounts that may trade and read as fast as a benchmark does, and their orders."""

from typing import Any

from accounts.credentials import Credentials
from accounts.limits import LOAD_LIMITS
from backoffice.onboarding import open_account
from sandbox import load, population
from sandbox.demo.identity import Demo
from sandbox.population import Share

CASH_PAISE = 10**12
UNLIMITED: dict[str, Any] = {
    "algo_id": "BENCH",
    "orders_per_second": 10**5,
    "order_burst": 10**5,
    "quotes_per_second": 10**6,
}


def open_accounts(
    demo: Demo, count: int, postback_url: str = "", postbacks_one_in: int = 1, **limits: Any
) -> list[Credentials]:
    clients = [
        open_account(
            client_id=f"LD{number:05}",
            name="Load Client",
            cash_paise=CASH_PAISE,
            postback_url="" if number % postbacks_one_in else postback_url,
            limits=LOAD_LIMITS | limits,
            with_password=False,
        )
        for number in range(count)
    ]
    population.look_at_funds(demo, clients)
    return clients


def limit_order(client: Credentials, share: Share, side: str, quantity: int, limit: int, venue: str = "NSE") -> bytes:
    form = {"exchange": venue, "tradingsymbol": share.symbol, "transaction_type": side, "quantity": quantity}
    form |= {"product": "MIS", "order_type": "LIMIT", "price": f"{limit / 100:.2f}", "validity": "DAY"}
    return load.request("POST", "/orders/regular", {"Authorization": client.authorization}, form)
