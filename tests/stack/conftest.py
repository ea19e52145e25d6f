import os

import pytest

from tests.stack.support import database_of_its_own, open_accounts, started


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    """One still demo for the tests that leave it whole. It is given this run's servers, as a user's might be."""
    with database_of_its_own() as url:
        servers = {"DATABASE_URL": url, "REDIS_URL": os.environ["REDIS_URL"]}
        with started(tmp_path_factory.mktemp("demo"), "--still", variables=servers) as stack:
            yield stack


@pytest.fixture(scope="package")
def unused_traders(stack):
    return open_accounts(stack, "TC", 100)


@pytest.fixture
def new_trader(unused_traders):
    """Makes clients with ₹1,00,000 and 100 INFY, and clears their orders from the book afterwards."""
    used = []

    def new():
        used.append(unused_traders.pop())
        return used[-1]

    yield new
    for trader in used:
        trader.cancel_all()


@pytest.fixture
def trader(new_trader):
    return new_trader()


@pytest.fixture
def other(new_trader):
    return new_trader()
