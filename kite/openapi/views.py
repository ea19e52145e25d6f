import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from rest_framework.views import APIView

from common.http import envelope
from kite.openapi.document import document

POLICY = "; ".join(
    (
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "img-src 'self' data:",
        "connect-src 'self'",
        "form-action 'none'",
        "base-uri 'none'",
        "frame-ancestors 'none'",
    )
)


class DocumentView(APIView):
    authentication_classes = ()

    def get(self, request: HttpRequest) -> HttpResponse:
        return HttpResponse(msgspec.json.encode(document()), content_type=envelope.JSON)


class PageView(APIView):
    authentication_classes = ()

    def get(self, request: HttpRequest) -> HttpResponse:
        response = render(request, "openapi/page.html")
        response["Content-Security-Policy"] = POLICY
        return response
