import gzip
import re

from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.views import APIView

from common.errors import InputError
from common.venues import SEGMENT_CODES
from marketdata.instruments_csv import gzipped_csv
from marketdata.models import Instrument

_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)


class InstrumentsView(APIView):
    def get(self, request: Request, exchange: str = "") -> HttpResponse:
        exchange = exchange.upper()
        if exchange and not _is_known(exchange):
            raise InputError("INVALID_FIELD", f"`exchange` must be one such as NSE or NFO, not {exchange[:20]!r}.")
        body = gzipped_csv(exchange)
        # With a charset after it, the JavaScript client would not parse the reply.
        headers = {"Content-Type": "text/csv", "Vary": "Accept-Encoding"}
        if _ACCEPTS_GZIP.search(request.headers.get("Accept-Encoding", "")):
            return HttpResponse(body, headers=headers | {"Content-Encoding": "gzip"})
        return HttpResponse(gzip.decompress(body), headers=headers)


def _is_known(exchange: str) -> bool:
    # An index may belong to an exchange where nothing can be traded.
    return exchange in SEGMENT_CODES or (exchange.isalpha() and Instrument.objects.filter(exchange=exchange).exists())
