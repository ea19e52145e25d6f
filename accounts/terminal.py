"""The terminal's sign-in and security routes. No API token can use any of them."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponseBase
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts import login_throttle, logins, passwords, second_factor, security_mail, selectors, services, signin
from accounts.authentication import ForbiddenError, TerminalOnly, caller_of, cookie_name, login_in, require_own_origin
from accounts.logins import Login
from accounts.models import Client
from accounts.validation import read
from common import clock


def _password() -> serializers.CharField:
    return serializers.CharField(max_length=256, trim_whitespace=False)


class UserIdInput(serializers.Serializer[None]):
    user_id = serializers.CharField(max_length=12)

    def validate_user_id(self, text: str) -> str:
        return text.upper()


class PasswordInput(serializers.Serializer[None]):
    password = _password()


class NewPasswordInput(serializers.Serializer[None]):
    new_password = _password()


class CodeInput(serializers.Serializer[None]):
    totp = serializers.CharField(max_length=32)


class LinkInput(serializers.Serializer[None]):
    token = serializers.CharField(max_length=64)


class SignInInput(UserIdInput, PasswordInput, CodeInput):
    pass


class ForgottenInput(UserIdInput):
    email = serializers.EmailField(max_length=254)


class ResetInput(LinkInput, NewPasswordInput, CodeInput):
    pass


class UncachedView(APIView):
    @property
    def default_response_headers(self) -> dict[str, str]:
        return {"Cache-Control": "no-store"}


class PublicView(UncachedView):
    authentication_classes = ()

    def check_permissions(self, request: Request) -> None:
        require_own_origin(request)


class TerminalView(UncachedView):
    permission_classes = (TerminalOnly,)


def start_login(request: Request, client: Client) -> Response:
    """Signs this browser in as a client, whom the caller must have authenticated."""
    token = services.mint_terminal_token(client, caller_of(request))
    response = Response(_me(logins.require(logins.cookie(token))), headers={"Cache-Control": "no-store"})
    response.set_cookie(cookie_name(), token, secure=settings.SESSION_COOKIE_SECURE, httponly=True, samesite="Lax")
    login_throttle.remember_browser(response, client.user)
    return response


class SignInView(PublicView):
    def post(self, request: Request) -> Response:
        return start_login(request, signin.sign_in(request, **read(SignInInput, request.data)))


class MeView(TerminalView):
    def get(self, request: Request) -> Response:
        return Response(_me(login_in(request)))


class SignOutView(TerminalView):
    def post(self, request: Request) -> HttpResponseBase:
        services.end_access(login_in(request))
        return _signed_out()


class LoginsView(TerminalView):
    def get(self, request: Request) -> Response:
        login = login_in(request)
        return Response(
            [
                {
                    "id": each.reference,
                    "kind": "api" if each.app else "terminal",
                    "app": each.app.name if each.app else None,
                    "device": each.device,
                    "address": each.address,
                    "created_at": clock.timestamp_text(clock.to_us(each.created_at)),
                    "expires_at": clock.timestamp_text(clock.to_us(each.expires_at)),
                    "current": each.digest == login.credential.token_digest,
                }
                for each in selectors.active_logins(login.client_id)
            ]
        )

    def delete(self, request: Request) -> HttpResponseBase:
        services.end_all_logins(login_in(request).client_id)
        return _signed_out()


class LoginView(TerminalView):
    def delete(self, request: Request, reference: UUID) -> Response:
        services.end_login(login_in(request).client_id, reference)
        return Response(True)


class EnrolmentView(TerminalView):
    def post(self, request: Request) -> Response:
        return Response(second_factor.begin_enrolment(_reauthenticated_client(request).user))


class ConfirmEnrolmentView(TerminalView):
    def post(self, request: Request) -> Response:
        login, code = login_in(request), read(CodeInput, request.data)["totp"]
        client = selectors.client(login.client_id)
        login_throttle.count(f"enrolment:{login.credential.token_digest}")
        if not (codes := second_factor.confirm_enrolment(client.user, code)):
            raise passwords.wrong_enrolment_code()
        security_mail.warn(client, "Your authenticator was replaced")
        return Response({"recovery_codes": codes})


class RecoveryCodesView(TerminalView):
    def post(self, request: Request) -> Response:
        client = _reauthenticated_client(request)
        codes = second_factor.replace_recovery_codes(client.user)
        security_mail.warn(client, "Your recovery codes were replaced")
        return Response({"recovery_codes": codes})


class PasswordView(TerminalView):
    def post(self, request: Request) -> Response:
        form, client = read(NewPasswordInput, request.data), _reauthenticated_client(request)
        passwords.change(client, form["new_password"], sparing=login_in(request).credential.token_digest)
        response = Response(True)
        login_throttle.remember_browser(response, client.user)
        return response


class ForgottenView(PublicView):
    def post(self, request: Request) -> Response:
        passwords.offer_reset(**read(ForgottenInput, request.data))
        return Response(True)


class LinkView(PublicView):
    def post(self, request: Request) -> Response:
        link = passwords.open_link(**read(LinkInput, request.data))
        enrolment = second_factor.begin_enrolment(link.client.user) if link.enrols else None
        return Response({"user_id": link.client_id, "enrolment": enrolment})


class ResetView(PublicView):
    def post(self, request: Request) -> Response:
        return Response({"recovery_codes": passwords.reset(**read(ResetInput, request.data))})


def _me(login: Login) -> dict[str, Any]:
    client = selectors.client(login.client_id)
    return {
        "user_id": client.id,
        "user_name": client.name,
        "email": client.email,
        "exchanges": client.segments,
        "has_ddpi": client.has_ddpi,
        "csrf_token": login.csrf_token,
        "expires_at": clock.timestamp_text(int(login.expires_s) * clock.SECOND_US),
        "recovery_codes_left": client.user.recovery_codes.count(),
    }


def _reauthenticated_client(request: Request) -> Client:
    """Checks the password again. Attempts are counted per login, so a stolen cookie cannot use up the client's own."""
    login, password = login_in(request), read(PasswordInput, request.data)["password"]
    client, key = selectors.client(login.client_id), f"password:{login.credential.token_digest}"
    login_throttle.count(key)
    if not client.user.check_password(password):
        raise ForbiddenError("WRONG_PASSWORD", "`password`: This is not your password.")
    login_throttle.forget(key)
    return client


def _signed_out() -> HttpResponseBase:
    response = Response(True)
    response.delete_cookie(cookie_name(), samesite="Lax")
    return response
