"""A/B line arbitration: puts one engine's packets in order, whether from either line or from recovery. No I/O."""

from common.clock import SECOND_US
from marketdata.feed.packets import Packet, RecoveryRequest, Retransmit, Snapshot

MAX_HELD_PACKETS = 20_000
MAX_RETRANSMIT_PACKETS = 2_000
# A heartbeat further behind than this is not a slow line's duplicate: a sandbox's clock has been set back.
_LATE_US = 5 * SECOND_US

# A run, and a sequence number within it.
FeedPosition = tuple[int, int]
NOT_JOINED: FeedPosition = (-1, 0)


class Arbiter:
    """Releases each packet once, in sequence. A gap that cannot be filled is followed by a snapshot."""

    def __init__(self, place: FeedPosition = NOT_JOINED) -> None:
        """Resumes after `place`, or else joins by a snapshot."""
        self.market_time_us = 0
        self.is_open = True
        self._delivered = place
        self._heard = place  # the furthest place that the engine is known to have reached
        self._held: dict[FeedPosition, Packet] = {}
        self._gap_is_lost = False

    @property
    def place(self) -> FeedPosition:
        return self._delivered

    @property
    def has_joined(self) -> bool:
        return self._delivered != NOT_JOINED

    def receive(self, packet: Packet) -> list[Packet]:
        """Takes a packet or a heartbeat, and returns the packets that are now due."""
        place = (packet.run, packet.seq)
        if place <= self._delivered:
            if place == self._delivered and not 0 < self.market_time_us - packet.market_time_us < _LATE_US:
                self._note(packet)
            return []
        self._heard = max(self._heard, place)
        if packet.messages and (len(self._held) < MAX_HELD_PACKETS or place == self._next()):
            self._held.setdefault(place, packet)
        return self._release()

    def wanted(self) -> RecoveryRequest | None:
        """Returns the recovery request to send, if anything is missing."""
        run, first = self._next()
        if not self.has_joined or self._heard[0] != run or self._gap_is_lost:
            return Snapshot()
        if self._heard == self._delivered:
            return None
        last = min(self._heard[1], first + MAX_RETRANSMIT_PACKETS - 1)
        while (run, last) in self._held:
            last -= 1
        return Retransmit(run, first, last)

    def recover(self, request: RecoveryRequest, answer: list[Packet]) -> list[Packet]:
        """Takes the answer to a request, and returns the packets that are now due."""
        if isinstance(request, Snapshot):
            return [due for snapshot in answer for due in self._rejoin(snapshot)]
        released = [due for packet in answer for due in self.receive(packet)]
        self._gap_is_lost = self._delivered < (request.run, request.last)
        return released

    def _rejoin(self, snapshot: Packet) -> list[Packet]:
        place = (snapshot.run, snapshot.seq)
        self._gap_is_lost = False
        if place < self._delivered:
            return []
        # Buffered packets that the snapshot skips are still released, because it has no trades and they do.
        held = sorted(at for at in self._held if at[0] == snapshot.run and self._delivered < at <= place)
        passed = [self._held[at] for at in held]
        # The snapshot outranks any datagram. If the engine has moved on since, its next heartbeat will say so.
        self._delivered = place
        self._held = {at: packet for at, packet in self._held.items() if at > place and packet.run == snapshot.run}
        self._note(snapshot)
        released = [*passed, snapshot, *self._release()]
        self._heard = self._delivered
        return released

    def _note(self, packet: Packet) -> None:
        self.market_time_us, self.is_open = packet.market_time_us, packet.is_open

    def _next(self) -> FeedPosition:
        return self._delivered[0], self._delivered[1] + 1

    def _release(self) -> list[Packet]:
        released = []
        while packet := self._held.pop(self._next(), None):
            self._delivered = (packet.run, packet.seq)
            self._note(packet)
            released.append(packet)
        return released
