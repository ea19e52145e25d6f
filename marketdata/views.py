"""Kite's routes for the instruments, which need no login."""

import gzip
import re
from functools import lru_cache

from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.views import APIView

from common.errors import InputError
from common.http.operations import operation
from marketdata.instruments_csv import gzipped_csv, gzipped_json_lines
from marketdata.instruments_file import EXCHANGES
from marketdata.replies import Exchange

JSON_LINES = "application/x-ndjson"
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)
# One copy serves every caller. Otherwise each that is slow to read would keep its own in memory.
_unzipped = lru_cache(maxsize=16)(gzip.decompress)


class InstrumentsView(APIView):
    authentication_classes = ()

    @operation("GET /instruments", "Every listed instrument", media_type="text/csv")
    @operation("GET /instruments/{exchange}", "An exchange's instruments", media_type="text/csv")
    def get(self, request: Request, exchange: Exchange = "") -> HttpResponse:
        exchange = exchange.upper()
        if exchange and exchange not in EXCHANGES:
            raise InputError("INVALID_FIELD", f"`exchange` must be one such as NSE or NFO, not {exchange[:20]!r}.")
        # With a charset after it, the JavaScript client would not parse the reply.
        return _download(request, gzipped_csv(exchange), "text/csv")


class JsonInstrumentsView(APIView):
    authentication_classes = ()

    @operation(summary="Every listed instrument, as one JSON object a line", media_type=JSON_LINES)
    def get(self, request: Request) -> HttpResponse:
        return _download(request, gzipped_json_lines(), JSON_LINES)


def _download(request: Request, gzipped: bytes, content_type: str) -> HttpResponse:
    headers = {"Content-Type": content_type, "Vary": "Accept-Encoding"}
    if _ACCEPTS_GZIP.search(request.headers.get("Accept-Encoding", "")):
        return HttpResponse(gzipped, headers=headers | {"Content-Encoding": "gzip"})
    return HttpResponse(_unzipped(gzipped), headers=headers)
