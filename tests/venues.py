"""Venues for tests that run no exchange."""

from sandbox.adapter import SimulatedVenue
from sandbox.rates import MadeUpRates

LINE = {"target": "EXCHANGE", "host": "127.0.0.1", "port": 1, "password": "", "venues": ["NSE"]}


class WithMadeUpRates(SimulatedVenue):
    def simulated_rates(self, day):
        return MadeUpRates(day)
