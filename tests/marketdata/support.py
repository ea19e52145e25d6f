import asyncio
import struct

from common.clock import SECOND_US, real_time_us
from marketdata.feed.lease import Lease
from marketdata.feed.packets import Packet, Quote
from marketdata.health import FeedHealth
from marketdata.instruments_file import HEADINGS

INFY, NIFTY, USDINR = 408065, 256265, 1234 * 256 + 3
LEASE = Lease()
NOON_US = 1_767_249_000_000_000  # 2026-01-01 12:00:00 in India

HEADER = ",".join(HEADINGS)
ROWS = [
    '408065,1594,INFY,"INFOSYS",1500.5,,0,0.1,1,EQ,NSE,NSE',
    '256265,1001,NIFTY 50,"NIFTY 50",0,,0,0,0,EQ,INDICES,NSE',
    '519937,2031,M&M,"M, AND ""M""",0,,0,0.05,1,EQ,NSE,NSE',
    '2562,10,NIFTY26JAN25000CE,"NIFTY",0,2026-01-27,25000,0.05,65,CE,NFO-OPT,NFO',
    '315907,1234,USDINR26JAN90.125CE,"USDINR",0.1275,2026-01-28,90.125,0.0025,1,CE,CDS-OPT,CDS',
    "5127,20,GOLDM26FEBFUT,,0,2026-02-25,0,1,1,FUT,MCX-FUT,MCX",
]


def write_dump(folder, rows=ROWS):
    path = folder / "instruments.csv"
    path.write_text("\n".join([HEADER, *rows, ""]))
    return path


def share(symbol, exchange_token, tick="0.05"):
    return f"{exchange_token * 256 + 1},{exchange_token},{symbol},,0,,0,{tick},1,EQ,NSE,NSE"


def quote(price, token=INFY, **fields):
    return Quote(token, NOON_US, 150_000, price, **fields)


def healthy(**fields):
    """It stays so for an hour."""
    now_us = real_time_us()
    return FeedHealth(
        **{"written_us": now_us, "heard_us": now_us + 3600 * SECOND_US, "market_time_us": NOON_US} | fields
    )


async def publish(publisher, *messages, **health):
    publisher.apply([Packet(0, 1, 1, NOON_US, list(messages))])
    await publisher.publish(healthy(**health), {}, has_whole_market=True)


async def eventually(condition):
    async with asyncio.timeout(30):
        while not (await result if asyncio.iscoroutine(result := condition()) else result):
            await asyncio.sleep(0.02)


def split_frame(frame):
    """Each packet as its 4-byte fields, read as the strictest clients read them."""
    packets, at = [], 2
    for _ in range(int.from_bytes(frame[:2])):
        length = int.from_bytes(frame[at : at + 2])
        packets.append(struct.unpack_from(f">{length // 4}i", frame, at + 2))
        at += 2 + length
    assert at == len(frame)
    return packets
