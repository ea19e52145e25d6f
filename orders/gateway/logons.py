"""Finds the lines that can never log on, because one side has seen sequence numbers that the other has forgotten."""

from collections import Counter

# The words that the FIX session protocol recommends for such a Logout.
_TOO_LOW = "msgseqnum too low"
REFUSALS = 2


class RefusedLogons:
    def __init__(self) -> None:
        self._refusals = Counter[str]()

    def note_logout(self, line: str, text: str) -> None:
        """Whichever side sent it."""
        if _TOO_LOW in text.lower():
            self._refusals[line] += 1

    def note_logon(self, line: str) -> None:
        self._refusals.pop(line, None)

    def out_of_step(self) -> set[str]:
        """One refusal could be a stray message in a session. Several with no logon between are the stored numbers."""
        return {line for line, count in self._refusals.copy().items() if count >= REFUSALS}
