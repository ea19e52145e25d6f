"""How many requests a second each of the demo's FIX lines takes, at the broker and at the exchange."""

import os

from marketdata.venue_records import LineSettings
from sandbox.demo import DemoError

VARIABLE = "KITE_DEMO_THROTTLE_PER_S"
# For the benchmarks and the drill, which stand for a broker with many more lines than the demo has.
FAST_LINES = {VARIABLE: "10000"}


def throttle_per_s() -> int:
    """A real line's default, unless the environment gives another."""
    text = os.environ.get(VARIABLE)
    if not text:
        return LineSettings("", "", "", 0, "", ()).throttle_per_s
    if not (text.isdecimal() and int(text)):
        raise DemoError(f"{VARIABLE} must be a whole number of requests a second, 1 or more, and it is {text!r}.")
    return int(text)
