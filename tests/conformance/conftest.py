"""The API as its users meet it, on a demo of its own, whose prices and days these tests disturb."""

import msgspec
import pytest

from accounts.credentials import Credentials
from sandbox.demo.background import started
from sandbox.demo.market import DemoMarket
from tests.stack.conftest import official_python  # noqa: F401
from tests.stack.support import Trader, succeed

OPEN_ACCOUNTS = """
import msgspec
from accounts.services import Details
from console.onboarding import open_account
from ledger.balances import OpeningHolding
from sandbox import bank
limits = {"may_renew": True, "algo_id": "TEST1", "orders_per_second": 1000, "order_burst": 1000}
common = {"name": "Test Client", "cash_paise": 700_000_000, "limits": limits, "email": "client@example.com"}
common |= {"holdings": [OpeningHolding("NSE", "INFY", 100, 14_000_000)], "redirect_url": "%s/demo/logged-in"}
common["details"] = Details(demat_account="1200000000000001")
opened = [open_account(client_id=f"CF{number}", **common) for number in range(32)]
for each in opened:
    bank.open_account(each.user_id)
print(msgspec.json.encode(opened).decode())
"""


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still", "--seed", "1", variables={"TZ": "UTC"}) as stack:
        yield stack


@pytest.fixture(scope="package")
def new_trader(stack):
    printed = succeed(stack, "shell", "--no-imports", "-c", OPEN_ACCOUNTS % stack.demo.web)
    unused = msgspec.json.decode(printed, type=list[Credentials])
    return lambda: Trader(stack, unused.pop())


@pytest.fixture
def trader(new_trader):
    return new_trader()


@pytest.fixture
def market(stack):
    """At its first 09:15, with no orders."""
    market = DemoMarket(stack.demo)
    market.reset()
    return market
