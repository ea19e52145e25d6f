"""Kite Connect's session and profile routes."""

from typing import Any, cast

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts import services
from accounts.logins import Login
from accounts.models import Client
from common import clock
from common.venues import CASH_VENUES


class ExchangeInput(serializers.Serializer[None]):
    api_key = serializers.CharField(max_length=64)
    request_token = serializers.CharField(max_length=64)
    checksum = serializers.CharField(max_length=64)


class LogoutInput(serializers.Serializer[None]):
    api_key = serializers.CharField(max_length=64)
    access_token = serializers.CharField(max_length=64)


class SessionView(APIView):
    # The official clients send a stale Authorization header here, and the Java one sends "null".
    authentication_classes = ()

    def post(self, request: Request) -> Response:
        form = ExchangeInput(data=request.data)
        form.is_valid(raise_exception=True)
        app, access_token = services.exchange_request_token(**form.validated_data)
        session = {
            "api_key": app.api_key,
            "access_token": access_token,
            "login_time": clock.timestamp_text(clock.real_time_us()),
            **dict.fromkeys(("public_token", "refresh_token", "enctoken", "silo"), ""),
        }
        return Response(_profile(app.client) | session, headers={"Cache-Control": "no-store"})

    def delete(self, request: Request) -> Response:
        query = LogoutInput(data=request.query_params)
        query.is_valid(raise_exception=True)
        services.revoke_token(**query.validated_data)
        return Response(True)


class ProfileView(APIView):
    def get(self, request: Request) -> Response:
        client_id = cast(Login, request.auth).client_id
        return Response(_profile(Client.objects.select_related("user").get(id=client_id)))


def _profile(client: Client) -> dict[str, Any]:
    return {
        "user_id": client.id,
        "user_type": "individual",
        "email": client.user.email,
        "user_name": client.name,
        "user_shortname": client.name.partition(" ")[0],
        "broker": "KITE",
        "exchanges": CASH_VENUES,
        "products": ["CNC", "MIS", "NRML", "MTF"],
        "order_types": ["MARKET", "LIMIT"],
        "avatar_url": None,
        # Kite's word for a power of attorney: a sale needs no authorisation at the depository.
        "meta": {"demat_consent": "physical"},
    }
