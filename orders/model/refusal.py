"""The exception that refuses a request."""

from orders.model.commands import Refused
from risk.vocabulary import RiskRejection

IN_TRANSIT = "ORDER_IN_TRANSIT"  # worth asking again in a moment


class RefusalError(Exception):
    """Refuses a request. It is raised before anything has changed."""

    def __init__(self, code: str, message: str, numbers: dict[str, object] | None = None) -> None:
        self.outcome = Refused(code, message, numbers)


def refuse_if(rejection: RiskRejection | None) -> None:
    if rejection:
        raise RefusalError(rejection.code, rejection.message, rejection.numbers)
