"""Records clients' consent to the margin trading facility (MTF). A consent that is withdrawn stays on record."""

from collections.abc import Collection

from django.db.models import QuerySet
from django.db.models.functions import Now

from accounts.models import MtfConsent
from common.db.compiled import compiled


def standing(client_id: str) -> MtfConsent | None:
    return MtfConsent.objects.filter(client=client_id, withdrawn_at=None).first()


def lacking(client_ids: Collection[str]) -> set[str]:
    """Returns those of the clients who have no standing consent."""
    return set(client_ids) - {client_id for (client_id,) in _consenting(client_ids)}


@compiled
def _consenting(client_ids: Collection[str]) -> QuerySet[MtfConsent, tuple[str]]:
    return MtfConsent.objects.filter(client__any=client_ids, withdrawn_at=None).values_list("client")


def give(client_id: str, evidence: str) -> bool:
    """Records a consent, and returns whether it is new. `evidence` says how it was given."""
    return MtfConsent.objects.get_or_create(client_id=client_id, withdrawn_at=None, defaults={"evidence": evidence})[1]


def withdraw(client_id: str) -> bool:
    """Ends the standing consent, and returns whether there was one."""
    return MtfConsent.objects.filter(client=client_id, withdrawn_at=None).update(withdrawn_at=Now()) > 0
