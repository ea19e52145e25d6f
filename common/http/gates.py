"""Admission control: limits the concurrent requests of each kind, so that no kind or caller starves the others."""

import asyncio
import math
import time
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from common.buckets import TokenBucket
from common.clock import real_time_us
from common.errors import ApiError, UnavailableError
from common.http.budgets import MAX_WAIT_S, TimeBudget

UntilGone = Callable[[], Awaitable[object]]  # returns once the caller has hung up
_Turn = asyncio.Future[ApiError | None]  # resolves to None on admission, or to the rejection


class PastBudgetError(UnavailableError):
    def __init__(self, what: str, rest_s: float) -> None:
        self.wait_s = math.ceil(rest_s)
        message = f"Your {what} have used their share of the server. Try again in {self.wait_s} seconds."
        super().__init__("RATE_LIMITED", message, status=429, data={"seconds": self.wait_s})


class CallerLimit(NamedTuple):
    """How many of a gate's places one caller may take."""

    running: int
    waiting: int


class AdmissionGate:
    """Lets `running` requests in at once and `waiting` more queue. The rest are refused before they cost anything.

    Each caller has a queue of its own, and those queues are served in turn. A caller that is past its `budget` gets
    its place back only after a rest, during which others may use it. It waits out a short rest, and is refused during
    a long one.
    """

    def __init__(
        self,
        what: str,
        *,
        running: int,
        waiting: int,
        share: CallerLimit | None = None,
        budget: TimeBudget | None = None,
        bucket: TokenBucket | None = None,
    ) -> None:
        self.running = running
        self._what = what
        self._free = running
        self._room_to_wait = waiting
        self._max_waiting = waiting
        self._share = share
        self._most_each = share.running if share else running
        self._budget = budget
        self._bucket = bucket
        self._taken: dict[str, int] = {}  # by caller, including places withheld for being over budget
        self._queues: dict[str, deque[_Turn]] = {}
        self._due: OrderedDict[str, None] = OrderedDict()  # callers that wait only for a free place

    def try_enter(self, caller: str) -> bool:
        """Tries to enter without waiting or using a rate-limit token, which nearly always works."""
        return self._bucket is None and self._take(caller)

    async def enter(self, caller: str, until_gone: UntilGone | None = None) -> None:
        """Waits for a place. Raises an ApiError if there is no room, or if the caller hangs up while it waits."""
        is_at_share = self._taken.get(caller, 0) >= self._most_each
        if is_at_share and self._budget and (rest_s := self._budget.rest_left_s(caller, time.monotonic())) > MAX_WAIT_S:
            raise PastBudgetError(self._what, rest_s)
        if is_at_share or not self._free:
            queued = len(self._queues.get(caller, ()))
            if self._share and queued >= self._share.waiting and (queued or is_at_share):
                raise self._past_share()
            if not self._room_to_wait and not self._push_out_a_longer_queue(queued):
                raise self._overloaded()
        if self._bucket is not None and not self._bucket.allows(real_time_us()):
            raise self._overloaded()
        if not self._take(caller) and (refusal := await self._wait(caller, until_gone)):
            raise refusal

    def leave(self, caller: str, used_s: float = 0) -> None:
        self._free += 1
        if self._budget is not None and (rest_s := self._budget.charge(caller, used_s, time.monotonic())):
            asyncio.get_running_loop().call_later(rest_s, self._give_back, caller)
            for turn in [*self._queues.get(caller, ())] if rest_s > MAX_WAIT_S else ():
                self._turn_away(caller, turn, partial(PastBudgetError, self._what, rest_s))
            self._let_in()
        else:
            self._give_back(caller)

    def _take(self, caller: str) -> bool:
        if self._free and (taken := self._taken.get(caller, 0)) < self._most_each:
            self._free -= 1
            self._taken[caller] = taken + 1
            return True
        return False

    def _give_back(self, caller: str) -> None:
        if taken := self._taken.pop(caller) - 1:
            self._taken[caller] = taken
        if self._queues:
            self._note_if_due(caller)
            self._let_in()

    async def _wait(self, caller: str, until_gone: UntilGone | None) -> ApiError | None:
        turn: _Turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(caller, deque()).append(turn)
        self._room_to_wait -= 1
        self._note_if_due(caller)
        watching = asyncio.ensure_future(until_gone()) if until_gone else None
        if watching:
            watching.add_done_callback(lambda _: self._turn_away(caller, turn, _caller_gone))
        try:
            # Shielded, so that a turn is decided only here in the gate, together with its place in the queue.
            return await asyncio.shield(turn)
        except asyncio.CancelledError:
            self._turn_away(caller, turn, _caller_gone)
            if turn.result() is None:
                self.leave(caller)
            raise
        finally:
            if watching:
                watching.cancel()

    def _note_if_due(self, caller: str) -> None:
        if caller in self._queues and self._taken.get(caller, 0) < self._most_each:
            self._due[caller] = None

    def _let_in(self) -> None:
        while self._free and self._due:
            caller, _ = self._due.popitem(last=False)
            self._take(caller)
            self._unqueue(caller, turn := self._queues[caller][0])
            turn.set_result(None)
            self._note_if_due(caller)

    def _turn_away(self, caller: str, turn: _Turn, refusal: Callable[[], ApiError]) -> None:
        if not turn.done():
            self._unqueue(caller, turn)
            turn.set_result(refusal())

    def _unqueue(self, caller: str, turn: _Turn) -> None:
        self._room_to_wait += 1
        (queue := self._queues[caller]).remove(turn)
        if not queue:
            del self._queues[caller]
            self._due.pop(caller, None)

    def _push_out_a_longer_queue(self, queued: int) -> bool:
        """Evicts the newest request of the caller with the longest queue, so that a few cannot fill the gate."""
        if not self._queues or 2 * len(self._queues) > self._max_waiting:
            return False  # with so many callers, the search would make each rejection costly
        caller, queue = max(self._queues.items(), key=lambda item: len(item[1]))
        if is_longer := len(queue) > queued + 1:
            self._turn_away(caller, queue[-1], self._past_share)
        return is_longer

    def _past_share(self) -> ApiError:
        message = f"You have too many {self._what} under way at once. This request changed nothing."
        return UnavailableError("RATE_LIMITED", message, status=429)

    def _overloaded(self) -> ApiError:
        return UnavailableError("OVERLOADED", f"Too many {self._what} at once. This request changed nothing.")


def _caller_gone() -> ApiError:
    """Returns the error for a caller that hung up. Only the metrics see it; 499 is nginx's status for the same."""
    return ApiError("CALLER_GONE", "The caller hung up before the request's turn.", status=499)
