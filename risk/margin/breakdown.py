"""Blocked margin, split by kind."""

import msgspec


class Breakdown(msgspec.Struct, frozen=True):
    """Blocked paise, by kind."""

    delivery: int = 0  # shares bought in full; negative for the proceeds of holdings sold
    var: int = 0
    span: int = 0
    exposure: int = 0
    additional: int = 0  # expiry-day and delivery margins
    option_premium: int = 0

    @property
    def total(self) -> int:
        return sum(msgspec.structs.astuple(self))
