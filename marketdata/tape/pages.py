"""The encoding of a page of the tick log."""

from collections.abc import Mapping

import msgspec

# Market time, a price in points, and whether the time is exact. If not, it is the earliest that it can have been.
LoggedTick = tuple[int, int, bool]


class InstrumentTicks(msgspec.Struct, array_like=True, gc=False):
    """One instrument's ticks in a page. Most readers need only the range, so the ticks are decoded on demand."""

    token: int
    high: int
    low: int
    packed: msgspec.Raw

    def prints(self) -> list[LoggedTick]:
        return _decode_prints(self.packed)


_encode = msgspec.msgpack.Encoder().encode
_decode_prints = msgspec.msgpack.Decoder(list[LoggedTick]).decode
unpack = msgspec.msgpack.Decoder(list[InstrumentTicks]).decode


def pack(prints: Mapping[int, list[LoggedTick]]) -> bytes:
    moves = []
    for token, each in prints.items():
        prices = [price for _, price, _ in each]
        moves.append((token, max(prices), min(prices), each))
    return _encode(moves)
