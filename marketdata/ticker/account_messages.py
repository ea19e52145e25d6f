"""How a message for a client reaches the ticker, which passes it on without reading it."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Protocol

import msgspec

from common import redis
from common.errors import InputError

# In place of a number, for messages that are in no journal and are their text already.
UNSEQUENCED = -1


class Run(msgspec.Struct, array_like=True, gc=False):
    """One account's messages, numbered one after another. A publication is a MessagePack list of these."""

    client_id: str
    seq: int  # of the last
    messages: list[msgspec.Raw]  # which only the journal can read


# Says that some messages may never have been published.
CATCH_UP = Run("", 0, [])

decode = msgspec.msgpack.Decoder(list[Run]).decode


class Journal(Protocol):
    """Where every message is kept. Redis only hurries them along."""

    async def sequences(self, client_ids: Collection[str]) -> dict[str, int]:
        """The number of each client's latest message. A client that has had none is left out."""

    async def messages_since(self, client_id: str, seq: int) -> list[tuple[int, bytes]]:
        """The next page of messages, with their numbers."""

    def as_text(self, message: bytes) -> str:
        """What a socket is sent. Only messages that some socket wants are ever written out."""


def channel() -> str:
    return redis.key("account-messages")


def push_blocking(client_id: str, message: Mapping[str, Any]) -> None:
    """To the client's sockets that are open now, in every process. Raises `RedisError`."""
    run = client_id, UNSEQUENCED, [msgspec.json.encode(message).decode()]
    redis.blocking_client().publish(channel(), msgspec.msgpack.encode([run]))


def read_sequence(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError("INVALID_FIELD", "`since` must be the `sequence` of an order update, or 0.")
    return int(text)
