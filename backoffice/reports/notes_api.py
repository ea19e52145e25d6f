"""The API that lists and downloads a client's own contract notes."""

import logging
from hashlib import sha256
from pathlib import PurePosixPath

from django.core.files.storage import default_storage
from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.authentication import login_in
from backoffice.reports.api import attachment, period_of
from common.errors import InputError, UnavailableError
from common.money import PAISE_PER_RUPEE
from settlement.documents.models import NoteDocument

logger = logging.getLogger(__name__)


class NotesView(APIView):
    def get(self, request: Request) -> Response:
        documents = NoteDocument.objects.filter(
            note__client=login_in(request).client_id, note__trade_date__range=period_of(request)
        )
        fields = ("id", "number", "trade_date", "net_paise", "supersedes__number", "superseded_by__number")
        rows = documents.order_by("-note__trade_date", "-note").values_list(*(f"note__{name}" for name in fields))
        return Response(
            [
                {
                    "id": note_id,
                    "number": number,
                    "trade_date": trade_date,
                    "net_amount": net_paise / PAISE_PER_RUPEE,
                    "supersedes": supersedes,
                    "superseded_by": superseded_by,
                    "url": f"/contract-notes/{note_id}.pdf",
                }
                for note_id, number, trade_date, net_paise, supersedes, superseded_by in rows
            ]
        )


class NoteView(APIView):
    def get(self, request: Request, note_id: str) -> HttpResponse:
        document = NoteDocument.objects.filter(note=int(note_id), note__client=login_in(request).client_id).first()
        if document is None:
            raise InputError("NOTE_NOT_FOUND", "You have no such contract note.", status=404)
        return attachment(read_document(document), PurePosixPath(document.name).name, "application/pdf")


def read_document(document: NoteDocument) -> bytes:
    try:
        with default_storage.open(document.name) as file:
            pdf: bytes = file.read()
    except OSError as error:
        logger.error("%s cannot be read: %s", document, error)
    else:
        if sha256(pdf).hexdigest() == document.sha256:
            return pdf
        logger.error("%s has changed since it was signed", document)
    raise UnavailableError("NOTE_UNAVAILABLE", "This contract note cannot be fetched from our records just now.")
