import logging

import pytest


@pytest.fixture(autouse=True)
def _quiet_gateway(caplog):
    """It would log every line that comes up or goes down, in thousands of simulated days."""
    caplog.set_level(logging.WARNING, "orders.gateway.relay")
