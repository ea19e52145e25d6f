"""Sends e-mail through the outbox."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.mail import EmailMessage

from common.outbox.batches import DeliveryError
from common.outbox.models import Message

TOPIC = "mail"


def message(*, to: str, subject: str, body: str, attachments: Sequence[str] = ()) -> Message:
    """Builds an e-mail, to be saved in the transaction that it reports. Attachments are names in default storage."""
    payload = {"to": to, "subject": " ".join(subject.split()), "body": body, "attachments": list(attachments)}
    return Message(topic=TOPIC, stream=to, payload=payload)


def send(stored: Message) -> None:
    mail = stored.payload
    # A stable Message-ID lets the receiver drop a message that is sent twice.
    headers = {"Message-ID": f"<{stored.created_at:%Y%m%d%H%M%S}.{stored.pk}@{settings.NAMESPACE}>"}
    email = EmailMessage(mail["subject"], mail["body"], to=[mail["to"]], headers=headers)
    for name in mail["attachments"]:
        with default_storage.open(name) as file:
            email.attach(PurePosixPath(name).name, file.read())
    try:
        email.send()
    except OSError as error:
        raise DeliveryError(str(error)) from error
