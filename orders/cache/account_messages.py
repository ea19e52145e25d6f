"""Carries order updates and notifications to the tickers through Redis."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from common import redis
from common.errors import InputError

# The sequence number of messages that are in no journal, and are already encoded as text.
UNSEQUENCED = -1


class AccountMessages(msgspec.Struct, array_like=True, gc=False):
    """One account's messages, numbered one after another. A publication is a MessagePack list of these."""

    client_id: str
    seq: int  # of the last
    messages: list[msgspec.Raw]  # which only the journal can read


# Says that some messages may never have been published.
CATCH_UP = AccountMessages("", 0, [])

decode = msgspec.msgpack.Decoder(list[AccountMessages]).decode


def channel() -> str:
    return redis.key("account-messages")


def push_blocking(client_id: str, message: Mapping[str, Any]) -> None:
    """Sends a message to the client's open sockets, in every process. Raises `RedisError`."""
    run = client_id, UNSEQUENCED, [msgspec.json.encode(message).decode()]
    redis.blocking_client().publish(channel(), msgspec.msgpack.encode([run]))


def read_sequence(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError("INVALID_FIELD", "`since` must be the `sequence` of an order update, or 0.")
    return int(text)
