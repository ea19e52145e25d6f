import pytest

from tests.common.outbox.receiver import receiving


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server
