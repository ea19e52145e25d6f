from celery import shared_task

from backoffice.documents import issuing

# Less than the minute between two of these, so that they never pile up.
TURN_S = 45


@shared_task
def issue_pending() -> None:
    """A note that is corrected during the day need not wait for the night."""
    issuing.issue_for(TURN_S)
