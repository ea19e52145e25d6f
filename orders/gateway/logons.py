"""Finds the FIX sessions that can never log on, because one side has lost sequence numbers that the other saw."""

from collections import Counter

# The words that the FIX session protocol recommends for such a Logout.
_TOO_LOW = "msgseqnum too low"
REFUSALS = 2


class RefusedLogons:
    def __init__(self) -> None:
        self._refusals = Counter[str]()

    def note_logout(self, line: str, text: str) -> None:
        """Counts a Logout for a sequence number that is too low, whichever side sent it."""
        if _TOO_LOW in text.lower():
            self._refusals[line] += 1

    def note_logon(self, line: str) -> None:
        self._refusals.pop(line, None)

    def out_of_step(self) -> set[str]:
        """Returns the sessions refused repeatedly with no logon between. One refusal could be a stray message."""
        return {line for line, count in self._refusals.copy().items() if count >= REFUSALS}
