import pytest

from tests.settlement.books import Books


@pytest.fixture
def books(db, fresh_redis):
    return Books()
