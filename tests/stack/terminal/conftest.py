import msgspec
import pytest

from accounts.credentials import Credentials
from sandbox.demo.market import DemoMarket
from tests.browser import browser  # noqa: F401 - a fixture
from tests.stack.support import Trader, succeed
from tests.stack.terminal.screen import Screen

OPEN_ACCOUNTS = """
import secrets
import msgspec
from console.onboarding import open_account
from ledger.balances import OpeningHolding
from sandbox import bank
holdings = [OpeningHolding("NSE", "INFY", 100, 14_000_000)]
prefix = f"WB{secrets.token_hex(2).upper()}"  # pytest-xdist may come back to this package
clients = [
    open_account(client_id=f"{prefix}{n}", name="Test Client", cash_paise=10_000_000, holdings=holdings,
                 email=f"{prefix.lower()}{n}@clients.example")
    for n in range(36)
]
for client in clients:
    bank.open_account(client.user_id)
print(msgspec.json.encode(clients).decode())
"""


@pytest.fixture(scope="package")
def unused_clients(stack):
    printed = succeed(stack, "shell", "--no-imports", "-c", OPEN_ACCOUNTS)
    return msgspec.json.decode(printed, type=list[Credentials])


@pytest.fixture
def market(stack):
    market = DemoMarket(stack.demo)
    yield market
    if market.status()["faults"]:
        market.clear_faults()


@pytest.fixture
def trader(stack, unused_clients):
    """The same client through the API, with ₹1,00,000, 100 INFY, a password and a bank account."""
    trader = Trader(stack, unused_clients.pop())
    yield trader
    if trader.call("GET", "/orders").ok:
        trader.cancel_all()


@pytest.fixture
def visitor(browser, stack, trader, market):  # noqa: F811
    """A browser that has not signed in. Any script error, or breach of the content policy, fails the test."""
    viewport = {"width": 1440, "height": 900}
    with browser.new_context(base_url=stack.demo.web, viewport=viewport, reduced_motion="reduce") as context:
        screen = Screen(context.new_page(), trader.credentials)
        yield screen
        assert screen.errors == []


@pytest.fixture
def screen(visitor):
    visitor.page.request.post("/auth/login", form=visitor.proofs(), fail_on_status_code=True)
    return visitor
