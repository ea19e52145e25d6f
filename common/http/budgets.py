"""Per-caller budgets of processing time."""

from collections import OrderedDict

MAX_WAIT_S = 4  # Kite's clients give up on a request after 7 s


class TimeBudget:
    """Lets each caller use `burst_s` at once, and then `share` of all the time that passes."""

    def __init__(self, *, share: float, burst_s: float, max_rest_s: float = MAX_WAIT_S) -> None:
        """Debt that would take longer than `max_rest_s` to repay is forgiven."""
        self._share = share
        self._max_rest_s = max_rest_s
        self._slack_s = burst_s / share
        self._repaid_at: OrderedDict[str, float] = OrderedDict()  # the caller charged longest ago comes first

    def charge(self, caller: str, used_s: float, now_s: float) -> float:
        """Charges a caller, and returns how long it must wait to be within budget."""
        repaid_at = self._repaid_at
        while repaid_at and next(iter(repaid_at.values())) <= now_s:
            repaid_at.popitem(last=False)
        owed_s = max(0.0, repaid_at.pop(caller, now_s) - now_s) + used_s / self._share
        owed_s = min(owed_s, self._slack_s + self._max_rest_s)
        repaid_at[caller] = now_s + owed_s
        return max(0.0, owed_s - self._slack_s)

    def rest_left_s(self, caller: str, now_s: float) -> float:
        return max(0.0, self._repaid_at.get(caller, now_s) - now_s - self._slack_s)
