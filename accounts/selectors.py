"""Queries for clients, their active logins and the broker's details."""

from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import AccessToken, Broker, Client, RefreshToken
from common.db.compiled import compiled


def client(client_id: str) -> Client:
    return Client.objects.select_related("user").get(id=client_id)


def active_logins(client_id: str) -> list[AccessToken | RefreshToken]:
    """Lists a client's logins, newest first. A refresh token stands for the access tokens that it renews."""
    current = {"client_id": client_id, "expires_at__gt": timezone.now()}
    found: list[AccessToken | RefreshToken] = [
        *AccessToken.objects.filter(refresh_token=None, **current).select_related("app"),
        *RefreshToken.objects.filter(**current).select_related("app"),
    ]
    return sorted(found, key=lambda login: login.created_at, reverse=True)


def broker() -> Broker:
    """Returns the broker's details, which describe a demo until the staff save their own."""
    return next(iter(_brokers()), None) or Broker()


@compiled
def _brokers() -> QuerySet[Broker]:
    return Broker.objects.order_by("pk")
