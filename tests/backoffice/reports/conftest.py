"""pytest may read this before Django is set up, so each fixture imports what it needs."""

# ruff: noqa: PLC0415
import pytest


@pytest.fixture
def folder(settings, tmp_path):
    """The default storage, empty."""
    default = {**settings.STORAGES["default"], "OPTIONS": {"location": tmp_path / "documents"}}
    settings.STORAGES = {**settings.STORAGES, "default": default}
    return tmp_path / "documents"


@pytest.fixture
def today(transactional_db, fresh_redis, folder):
    from orders.model.numbering import PARTITIONS
    from orders.models import Partition
    from tests.backoffice.reports.support import TODAY

    Partition.objects.all().delete()
    Partition.objects.bulk_create(Partition(n, trading_date=TODAY, open_since=TODAY) for n in range(PARTITIONS))
    return TODAY


@pytest.fixture
def market(today, tmp_path):
    from tests.risk import rates

    rates.list_instruments(tmp_path)
    for kind in ("bhavcopy", "var", "span", "exposure"):
        rates.load(tmp_path, kind)


@pytest.fixture
def join(today, client):
    """Opens an account, and returns a function that makes its GET requests."""
    from backoffice.onboarding import open_account
    from sandbox.population import made_up_details

    def join(number, cash=0, **terms):
        usual = {"name": f"Demo Client {number}", "email": f"c{number}@clients.example"}
        terms = usual | {"details": made_up_details(number)} | terms
        opened = open_account(client_id=f"AB{number}", cash_paise=cash * 100, with_password=False, **terms)
        return lambda path, **query: client.get(path, query, headers={"Authorization": opened.authorization})

    return join
