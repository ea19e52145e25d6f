"""The sandbox's views for login redirects, market controls and pay-ins."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.authentication import client_of
from common.errors import TokenError
from orders.api import forms
from sandbox import bank


def form_of(request: Request) -> forms.Form:
    return forms.Form((name, str(request.POST[name])) for name in request.POST)


def logged_in(request: HttpRequest) -> HttpResponse:
    """Where the demo's apps are sent after a login, in place of a trading program's own page."""
    token = request.GET.get("request_token", "")
    return HttpResponse(f"Logged in. Pass this to generate_session:\n\n{token}\n", content_type="text/plain")


class ControlView(APIView):
    """Runs the broker's side of a market control. It needs the exchange's control token."""

    authentication_classes = ()

    def post(self, request: Request, act: Callable[[], None]) -> Response:
        given = request.headers.get("Authorization", "")
        if not settings.EXCHANGE_TOKEN or not constant_time_compare(given, f"Bearer {settings.EXCHANGE_TOKEN}"):
            raise TokenError("INVALID_TOKEN", "Send the market's control token as `Authorization: Bearer TOKEN`.")
        act()
        return Response(True)


class PayInView(APIView):
    """Simulates a client's pay-in from its account at the simulated bank."""

    def post(self, request: Request) -> Response:
        form = form_of(request)
        is_upi = "method" not in form or form.choice("method", {"upi": True, "netbanking": False})
        return Response(bank.pay_in(client_of(request), forms.amount_paise(form), "upi" if is_upi else "netbanking"))
