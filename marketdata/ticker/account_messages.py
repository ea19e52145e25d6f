"""How a message for a client reaches the ticker, which passes it on without reading it."""

from common import redis

# A client's id, and the UTF-8 JSON to send to each of that client's sockets.
AccountMessage = tuple[str, bytes]
# What one publication holds, as MessagePack, in the order of delivery.
AccountMessages = list[AccountMessage]


def channel() -> str:
    return redis.key("account-messages")
