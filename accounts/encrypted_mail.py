"""E-mail that is encrypted in the outbox, because it holds account links, and auditors and backups can read that."""

from copy import copy

from accounts.encryption import cipher
from common.outbox import mail
from common.outbox.models import Message

TOPIC = "sealed mail"


def message(*, to: str, subject: str, body: str) -> Message:
    sealed = mail.message(to=to, subject=subject, body=cipher().encrypt(body.encode()).decode())
    sealed.topic = TOPIC
    return sealed


def send(stored: Message) -> None:
    opened = copy(stored)
    opened.payload = stored.payload | {"body": cipher().decrypt(stored.payload["body"]).decode()}
    mail.send(opened)
