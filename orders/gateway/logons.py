"""Finds the lines that can never log on, because one side has seen sequence numbers that the other has forgotten."""

from collections import Counter

from common.wire.fix import Fields, Tag

# The words that the FIX session protocol recommends for such a Logout.
_TOO_LOW = "msgseqnum too low"
REFUSALS = 2


class RefusedLogons:
    def __init__(self) -> None:
        self._refusals = Counter[str]()

    def note_logout(self, logout: Fields, *, is_ours: bool) -> None:
        if _TOO_LOW in logout.get(Tag.TEXT, "").lower():
            self._refusals[logout[Tag.SENDER_COMP_ID if is_ours else Tag.TARGET_COMP_ID]] += 1

    def note_logon(self, line: str) -> None:
        self._refusals.pop(line, None)

    def out_of_step(self) -> set[str]:
        """One refusal could be a stray message in a session. Several with no logon between are the stored numbers."""
        return {line for line, count in self._refusals.copy().items() if count >= REFUSALS}
