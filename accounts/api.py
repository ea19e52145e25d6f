"""Kite Connect's session and profile routes, and the broker's public details."""

from datetime import datetime
from typing import Any

from django.http import Http404, HttpResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts import selectors, services
from accounts.authentication import caller_of, login_in
from accounts.models import Authenticator, Client
from accounts.validation import read
from common import clock
from common.errors import InputError

_PUBLISHED = (
    *("name", "address", "phone", "email", "website", "sebi_registration", "exchange_registrations", "gstin", "cin"),
    *("compliance_officer", "compliance_phone", "compliance_email", "grievance_email"),
)


class SignedInput(serializers.Serializer[None]):
    api_key = serializers.CharField(max_length=64)
    checksum = serializers.CharField(max_length=64)


class ExchangeInput(SignedInput):
    request_token = serializers.CharField(max_length=64)


class RenewalInput(SignedInput):
    refresh_token = serializers.CharField(max_length=64)


class LogoutInput(serializers.Serializer[None]):
    api_key = serializers.CharField(max_length=64)
    access_token = serializers.CharField(max_length=64, required=False)
    refresh_token = serializers.CharField(max_length=64, required=False)


class SessionView(APIView):
    # The official clients send a stale Authorization header here, and the Java one sends "null".
    authentication_classes = ()

    def post(self, request: Request) -> Response:
        return _session(services.exchange_request_token(**read(ExchangeInput, request.data), caller=caller_of(request)))

    def delete(self, request: Request) -> Response:
        # The JavaScript client writes an absent parameter as "null".
        query = {name: text for name, text in read(LogoutInput, request.query_params).items() if text != "null"}
        api_key = query.get("api_key", "")
        if "refresh_token" in query:
            services.revoke_refresh_token(api_key=api_key, refresh_token=query["refresh_token"])
        elif "access_token" in query:
            services.revoke_token(api_key=api_key, access_token=query["access_token"])
        else:
            raise InputError("MISSING_FIELD", "`access_token` or `refresh_token` is required.")
        return Response(True)


class RenewalView(APIView):
    authentication_classes = ()

    def post(self, request: Request) -> Response:
        return _session(services.renew(**read(RenewalInput, request.data)))


class ProfileView(APIView):
    def get(self, request: Request) -> Response:
        return Response(_profile(selectors.client(login_in(request).client_id)))


class FullProfileView(APIView):
    def get(self, request: Request) -> Response:
        client = selectors.client(login_in(request).client_id)
        enrolled = Authenticator.objects.filter(user=client.user, confirmed=True).values_list("created_at", flat=True)
        full = {
            "twofa_type": "totp",
            "phone": _masked(client.phone),
            "pan": _masked(client.pan),
            "bank_accounts": [
                {"name": account.ifsc[:4], "branch": account.ifsc, "account": _masked(account.number)}
                for account in client.bank_accounts.filter(verified_at__isnull=False).order_by("id")
            ],
            "dp_ids": [client.demat_account] if client.demat_account else [],
            "tags": [],
            "password_timestamp": _timestamp(client.user.password_set_at),
            "twofa_timestamp": _timestamp(enrolled.first()),
            "meta": {"poa": _consent(client), "silo": "", "account_blocks": []},
        }
        return Response(_profile(client) | full)


class BrokerView(APIView):
    authentication_classes = ()

    def get(self, request: Request) -> Response:
        broker = selectors.broker()
        logo_url = "/broker/logo" if broker.logo else None
        return Response({name: getattr(broker, name) for name in _PUBLISHED} | {"logo_url": logo_url})


class LogoView(APIView):
    authentication_classes = ()

    def get(self, request: Request) -> HttpResponse:
        if not (logo := selectors.broker().logo):
            raise Http404
        with logo.open() as file:
            return HttpResponse(file.read(), content_type="image/png", headers={"Cache-Control": "max-age=300"})


def _session(session: services.ApiSession) -> Response:
    tokens = {
        "api_key": session.app.api_key,
        "access_token": session.access_token,
        "refresh_token": session.refresh_token,
        "login_time": clock.timestamp_text(clock.real_time_us()),
        **dict.fromkeys(("public_token", "enctoken", "silo", "avatar_url"), ""),
    }
    return Response(_profile(session.app.client) | tokens, headers={"Cache-Control": "no-store"})


def _profile(client: Client) -> dict[str, Any]:
    return {
        "user_id": client.id,
        "user_type": "individual",
        "email": client.email,
        "user_name": client.name,
        "user_shortname": client.name.partition(" ")[0],
        "broker": selectors.broker().name,
        "exchanges": client.segments,
        "products": ["CNC", "MIS", "NRML", "MTF"],
        "order_types": ["MARKET", "LIMIT", "SL", "SL-M"],
        "avatar_url": None,
        "meta": {"demat_consent": _consent(client)},
    }


def _consent(client: Client) -> str:
    """Returns Kite's `demat_consent`: "consent" if each sale must be authorised at the depository."""
    return "physical" if client.has_ddpi else "consent"


def _masked(text: str) -> str:
    return text and f"*{text[-4:]}"


def _timestamp(moment: datetime | None) -> str | None:
    return clock.timestamp_text(clock.to_us(moment)) if moment else None
