"""Sends clients security e-mails."""

from accounts import encrypted_mail
from accounts.models import Client
from accounts.selectors import broker


def write(client: Client, subject: str, text: str) -> None:
    if client.email:
        firm = broker()
        body = f"Dear {client.name} ({client.id}),\n\n{text}\n\n{firm.name}\n{firm.email}\n"
        encrypted_mail.message(to=client.email, subject=subject, body=body).save()


def warn(client: Client, event: str) -> None:
    write(client, event, f"{event}.\n\nIf this was not you, change your password and tell us at once.")
