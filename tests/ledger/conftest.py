import pytest

from accounts.services import create_client
from marketdata.models import Instrument


@pytest.fixture
def infy(transactional_db):
    return Instrument.objects.create(
        exchange="NSE", symbol="INFY", token=408065, isin="INE009A01021", segment="NSE", tick=10, lot_size=1
    )


@pytest.fixture
def clients(transactional_db):
    for number in (1, 2):
        create_client(client_id=f"DC{number}", name=f"Demo Client {number}", password=None)
