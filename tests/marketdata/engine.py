import socket

import msgspec

from common.ipc import link
from marketdata.feed.handler import FeedHandler, bind
from marketdata.feed.packets import Packet, Quote, RecoveryRequest, Snapshot, Trade
from sandbox.demo import ports
from tests.marketdata.support import INFY, LEASE, NOON_US


class Prints:
    """Makes trades, each with the quote that includes it."""

    def __init__(self, token=INFY):
        self.quote = Quote(token, 0, 150_000, 150_000)

    def trade(self, price, quantity, time_us, open_interest=0):
        before = self.quote
        self.quote = msgspec.structs.replace(
            before,
            updated_us=time_us,
            last_price=price,
            last_quantity=quantity,
            last_trade_us=time_us,
            volume=before.volume + quantity,
            open=before.open or price,
            high=max(before.high, price),
            low=min(before.low or price, price),
            open_interest=open_interest,
        )
        return Trade(before.token, price, quantity, time_us), self.quote


class Engine:
    """An exchange that sends only on the lines it is told to."""

    def __init__(self):
        self.lines = []
        self.address = f"127.0.0.1:{ports.pick(1)[0]}"
        self.run, self.sent, self.quotes, self.requests = 1, [], {}, []
        self.time_us, self.forgotten = NOON_US, 0

    def handler(self):
        lines = [bind("127.0.0.1:0"), bind("127.0.0.1:0")]
        self.lines = [line.getsockname() for line in lines]
        return FeedHandler([self.address], LEASE).run(lines)

    def send(self, *messages, lines=(0, 1)):
        self.quotes.update({each.token: each for each in messages if isinstance(each, Quote)})
        packet = Packet(0, self.run, len(self.sent) + bool(messages), self.time_us, list(messages))
        self.sent += [packet] * bool(messages)
        self.send_bytes(msgspec.msgpack.encode(packet), lines)

    def send_bytes(self, data, lines=(0, 1)):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for line in lines:
                sender.sendto(data, self.lines[line])

    async def listen(self):
        def new_link():
            end = link.Link(tuple[int, RecoveryRequest])
            end.receive = lambda call: end.send((call[0], self.answer(call[1])))
            return end

        return await link.listen(self.address, new_link)

    def answer(self, request):
        self.requests.append(type(request).__name__)
        if isinstance(request, Snapshot):
            return [Packet(0, self.run, len(self.sent), self.time_us, list(self.quotes.values()))]
        return self.sent[request.first - 1 : request.last] if request.first > self.forgotten else []
