"""Looks up the client and the app that a command names."""

from django.core.management import CommandError

from accounts.models import App, Client


def find_client(user_id: str) -> Client:
    client = Client.objects.filter(id=user_id.upper()).first() if user_id.isalnum() else None
    if client is None:
        raise CommandError(f"There is no client {user_id!r}.")
    return client


def find_app(client: Client, api_key: str | None) -> App:
    """Returns the app with this key, or else the client's only one."""
    apps = {app.api_key: app for app in client.apps.order_by("id")}
    if not apps:
        raise CommandError(f"{client} has no app: make one with create_app.")
    if api_key is None and len(apps) == 1:
        return apps.popitem()[1]
    if api_key is None or api_key not in apps:
        raise CommandError(f"--api-key must name one of {client}'s apps: {', '.join(apps)}.")
    return apps[api_key]
