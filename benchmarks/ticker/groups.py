"""The stock Channels design: a group for each instrument, on the Redis channel layer, under uvicorn."""

import asyncio
import json
import os
import sys
from typing import Any

import uvicorn
import uvloop
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import get_channel_layer
from django.conf import settings

from benchmarks.ticker.market import PACKET_BYTES, keep_changing
from streaming import packets

_LAYER = "channels_redis.core.RedisChannelLayer"


class _Consumer(AsyncWebsocketConsumer):
    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        for token in json.loads(text_data or "")["v"]:
            await self.channel_layer.group_add(str(token), self.channel_name)

    async def tick(self, event: dict[str, Any]) -> None:
        await self.send(bytes_data=event["frame"])


async def _serve(port: int) -> None:
    options = {"hosts": [{"address": os.environ["REDIS_URL"], "socket_timeout": None}], "capacity": 100_000}
    settings.configure(CHANNEL_LAYERS={"default": {"BACKEND": _LAYER, "CONFIG": options}})
    bursts: asyncio.Queue[list[int]] = asyncio.Queue()
    event = {"type": "tick", "frame": packets.frame([PACKET_BYTES.to_bytes(2) + bytes(PACKET_BYTES)])}

    async def publish() -> None:
        channel_layer: Any = get_channel_layer()
        while True:
            for token in await bursts.get():
                await channel_layer.group_send(str(token), event)

    config = uvicorn.Config(_Consumer.as_asgi(), port=port, lifespan="off", log_level="warning")
    await asyncio.gather(uvicorn.Server(config).serve(), keep_changing(bursts.put_nowait), publish())


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
