import asyncio

from common.ipc import link


class Reader(link.Link):
    """Pauses at each message, as an RMS whose batch is full does."""

    def __init__(self):
        super().__init__(int)
        self.received = []
        self.has_news = asyncio.Event()

    def receive(self, message):
        self.received.append(message)
        self.has_news.set()
        self.pause()


async def test_a_flood_is_taken_a_frame_at_a_time_whole_and_in_order():
    reader, flood = Reader(), list(range(4 * link.MAX_FRAME_MESSAGES + 1))
    async with await link.listen("127.0.0.1:0", lambda: reader) as server:
        writer = await link.connect(f"127.0.0.1:{server.sockets[0].getsockname()[1]}", link.Link(int))
        for number in flood:
            writer.send(number)
        for frames in range(1, 6):
            await asyncio.wait_for(reader.has_news.wait(), 10)
            await asyncio.sleep(0.01)
            assert reader.received == flood[: frames * link.MAX_FRAME_MESSAGES]
            reader.has_news.clear()
            reader.resume()
        writer.close()
        reader.close()
