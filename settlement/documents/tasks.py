"""The Celery task that issues contract notes between end-of-day runs."""

from celery import shared_task

from settlement.documents import issuing

# Less than the minute between two of these, so that they never pile up.
TURN_S = 45


# A task's name is stored in queues, so it does not follow its module.
@shared_task(name="backoffice.documents.tasks.issue_pending")
def issue_pending() -> None:
    """Issues pending notes, so that one corrected during the day need not wait for the night."""
    issuing.issue_for(TURN_S)
