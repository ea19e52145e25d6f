import pytest

from tests.sandbox.exchange.harness import Running


@pytest.fixture(scope="package")
def _still_exchange(tmp_path_factory):
    running = Running(tmp_path_factory.mktemp("exchange"))
    try:
        yield running.start()
    finally:
        running.close()


@pytest.fixture
def exchange(_still_exchange):
    """A still market, shared between tests and reset for each."""
    _still_exchange.hang_up()
    _still_exchange.market.reset()
    for line in (0, 1):
        _still_exchange.packets(line)
    return _still_exchange


@pytest.fixture
def market(exchange):
    return exchange.market


@pytest.fixture
def member(exchange):
    return exchange.member().log_on()


@pytest.fixture
def new_exchange(tmp_path):
    """Makes exchanges of the test's own, not yet started."""
    made = []

    def make(**settings):
        made.append(Running(tmp_path / str(len(made)), **settings))
        return made[-1]

    yield make
    for running in made:
        running.close()
