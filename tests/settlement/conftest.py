import pytest


@pytest.fixture
def books(db, fresh_redis):
    from tests.settlement.books import Books  # noqa: PLC0415 - this file is read before Django is set up

    return Books()
