"""A program on the ticker. It watches NIFTY's futures and options nearest the money, and counts their ticks."""

import os
import sys
from collections import Counter
from typing import Any

from kiteconnect import KiteConnect, KiteTicker

keys = os.environ["KITE_API_KEY"], os.environ["KITE_ACCESS_TOKEN"]
kite, ticker, seen = KiteConnect(*keys), KiteTicker(*keys), Counter[int]()
spot = kite.ltp("NSE:NIFTY 50")["NSE:NIFTY 50"]["last_price"]
contracts = [each for each in kite.instruments("NFO") if each["name"] == "NIFTY"]
contracts.sort(key=lambda each: abs((each["strike"] or spot) - spot))
tokens = [each["instrument_token"] for each in contracts[: int(sys.argv[1])]]


def subscribe(socket: Any, response: object) -> None:
    socket.subscribe(tokens)
    socket.set_mode(socket.MODE_FULL, tokens)


ticker.on_connect = subscribe
ticker.on_ticks = lambda socket, ticks: seen.update(tick["instrument_token"] for tick in ticks)
ticker.connect()
print(f"{seen.total():,} ticks of {len(seen)} instruments", file=sys.stderr)
