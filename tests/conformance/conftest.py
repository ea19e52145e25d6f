"""The API as its users meet it, on a demo of its own, whose prices and days these tests disturb."""

import pytest

from tests.stack.support import open_accounts, reset_market, started


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still", "--seed", "1", variables={"TZ": "UTC"}) as stack:
        yield stack


@pytest.fixture(scope="package")
def new_trader(stack):
    terms = {
        "limits": {"may_renew": True, "algo_id": "TEST1", "orders_per_second": 1000, "order_burst": 1000},
        "redirect_url": f"{stack.demo.web}/demo/logged-in",
        "details": {"demat_account": "1200000000000001"},
    }
    return open_accounts(stack, "CF", 40, cash=7_000_000, with_password=True, has_bank=True, **terms).pop


@pytest.fixture
def trader(new_trader):
    return new_trader()


@pytest.fixture
def market(stack):
    return reset_market(stack)
