"""The terminal's routes for a client's API apps. Limits and the algo id are the broker's to set."""

from typing import Any

from django.db import transaction
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts import security_mail, selectors, services
from accounts.authentication import ForbiddenError, login_in
from accounts.limits import KITE_LIMITS
from accounts.models import App
from accounts.terminal import TerminalView
from accounts.validation import read
from common.errors import InputError


class AppInput(serializers.Serializer[None]):
    name = serializers.CharField()
    redirect_url = serializers.CharField()
    postback_url = serializers.CharField(required=False, allow_blank=True)
    read_only = serializers.BooleanField(required=False)  # type: ignore[assignment]
    static_ips = serializers.CharField(required=False, allow_blank=True)
    tag_as_key = serializers.BooleanField(required=False)

    def validate_static_ips(self, text: str) -> list[str]:
        return services.split_addresses(text)


class AppsView(TerminalView):
    def get(self, request: Request) -> Response:
        apps = App.objects.filter(client_id=login_in(request).client_id).order_by("id")
        return Response([services.describe_app(app) for app in apps])

    def post(self, request: Request) -> Response:
        client = selectors.client(login_in(request).client_id)
        chosen: dict[str, Any] = _chosen(request, partial=False) | KITE_LIMITS
        with transaction.atomic():
            app = services.create_app(client=client, **chosen)
            security_mail.warn(client, "An API app was added to your account")
        return _with_secret(app)


class AppView(TerminalView):
    def put(self, request: Request, api_key: str) -> Response:
        with transaction.atomic():
            app = _locked_app(request, api_key)
            services.change_app(app, **_chosen(request, partial=True))
        return Response(services.describe_app(app))

    def delete(self, request: Request, api_key: str) -> Response:
        with transaction.atomic():
            _locked_app(request, api_key).delete()
        return Response(True)


class SecretView(TerminalView):
    def post(self, request: Request, api_key: str) -> Response:
        with transaction.atomic():
            app = _locked_app(request, api_key)
            services.replace_secret(app)
        return _with_secret(app)


def _chosen(request: Request, *, partial: bool) -> dict[str, Any]:
    for name in services.BROKERS_SETTINGS:
        if name in request.data:
            raise ForbiddenError("BROKERS_SETTING", f"`{name}`: Only the broker can set this.")
    return read(AppInput, request.data, partial=partial)


def _locked_app(request: Request, api_key: str) -> App:
    client_id = login_in(request).client_id
    services.lock_client(client_id)
    app = App.objects.filter(client_id=client_id, api_key=api_key).first()
    if app is None:
        raise InputError("APP_NOT_FOUND", "You have no app with that `api_key`.", status=404)
    return app


def _with_secret(app: App) -> Response:
    return Response(services.describe_app(app) | {"api_secret": app.api_secret})
