from orders.commands import Refused


class RefusalError(Exception):
    """Raised before anything has changed."""

    def __init__(self, code: str, message: str, numbers: dict[str, object] | None = None) -> None:
        self.outcome = Refused(code, message, numbers)
