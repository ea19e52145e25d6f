"""The request rate limit of each of the demo's FIX sessions, at the broker and at the exchange."""

import os

from marketdata.venue_records import FixSessionSettings
from sandbox.demo import DemoError

VARIABLE = "KITE_DEMO_THROTTLE_PER_S"
# For the benchmarks and the drill, which model a broker with many more FIX sessions than the demo has.
FAST_LINES = {VARIABLE: "10000"}


def throttle_per_s() -> int:
    """The limit from the environment, or else a real session's default."""
    text = os.environ.get(VARIABLE)
    if not text:
        return FixSessionSettings("", "", "", 0, "", ()).throttle_per_s
    if not (text.isdecimal() and int(text)):
        raise DemoError(f"{VARIABLE} must be a whole number of requests a second, 1 or more, and it is {text!r}.")
    return int(text)
