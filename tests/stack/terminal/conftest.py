import pytest

from sandbox.demo.market import DemoMarket
from tests.stack.support import open_accounts, started
from tests.stack.terminal.screen import Screen


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still") as stack:
        yield stack


@pytest.fixture(scope="package")
def unused_traders(stack):
    return open_accounts(stack, "WB", 48, with_password=True, has_bank=True)


@pytest.fixture
def market(stack):
    market = DemoMarket(stack.demo)
    yield market
    if market.status()["faults"]:
        market.clear_faults()


@pytest.fixture
def trader(unused_traders):
    """The same client through the API, with ₹1,00,000, 100 INFY, a password and a bank account."""
    trader = unused_traders.pop()
    yield trader
    if trader.call("GET", "/orders").ok:
        trader.cancel_all()


@pytest.fixture
def visitor(browser, stack, trader, market):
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
