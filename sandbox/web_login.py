"""The unofficial routes of Kite's website, through which programs log themselves in. Only a sandbox has them."""

from datetime import timedelta
from typing import Annotated

from django.core import signing
from django.http import HttpRequest, HttpResponse
from msgspec import Meta, Struct
from rest_framework.request import Request
from rest_framework.response import Response

from accounts import login_page, logins, services, signin
from accounts.authentication import caller_of
from accounts.encryption import digest
from accounts.login_page import Password, UserId
from accounts.models import Client
from accounts.terminal import PublicView
from common.errors import TokenError
from common.http.operations import HTML, operation

REQUEST_LIFE = timedelta(minutes=5)
# The website serves the API under this path.
API_PREFIX = "/oms"


class PasswordInput(Struct):
    user_id: UserId
    password: Password


class CodeInput(Struct):
    user_id: UserId
    request_id: Annotated[str, Meta(max_length=128, description="From `/api/login`.")]
    twofa_value: Annotated[str, Meta(max_length=32, description="The TOTP.")]


class Challenge(Struct):
    user_id: str
    request_id: str
    twofa_type: str = "totp"
    twofa_types: tuple[str, ...] = ("totp",)
    twofa_status: str = "active"


class WebSession(Struct):
    user_id: str
    public_token: str


class PasswordView(PublicView):
    def post(self, request: Request, form: PasswordInput) -> Challenge:
        """Give a password, as at Kite's website."""
        client = signin.check_password(request, user_id=form.user_id.upper(), password=form.password)
        return Challenge(client.id, _signer(client).sign(client.id))


class CodeView(PublicView):
    @operation(reply=WebSession)
    def post(self, request: Request, form: CodeInput) -> Response:
        """Give a TOTP, and get the `enctoken` cookie."""
        client = Client.objects.select_related("user").filter(id=form.user_id.upper(), user__is_active=True).first()
        if client is None or not _has_given_password(client, form.request_id):
            raise TokenError("INVALID_REQUEST_ID", "`request_id` is wrong or has expired. Post to /api/login again.")
        signin.check_code(request, client, form.twofa_value)
        session, cookies = session_of(client.id, services.mint_terminal_token(client, caller_of(request)))
        response = Response(session)
        for name, value in cookies.items():
            response.set_cookie(name, value, httponly=True, samesite="Lax")
        return response


@operation(
    summary="The login page's second address", form=login_page.LinkQuery, media_type=HTML, statuses={400: "A bad link"}
)
def finish(request: HttpRequest) -> HttpResponse:
    return login_page.login(request)


def session_of(user_id: str, enctoken: str) -> tuple[WebSession, dict[str, str]]:
    """Returns the reply and the cookies that end a login."""
    public_token = digest(f"public {enctoken}")[:32]
    cookies = {logins.ENCTOKEN: enctoken, "user_id": user_id, "public_token": public_token}
    return WebSession(user_id, public_token), cookies


def _has_given_password(client: Client, request_id: str) -> bool:
    try:
        return _signer(client).unsign(request_id, REQUEST_LIFE) == client.id
    except signing.BadSignature:
        return False


def _signer(client: Client) -> signing.TimestampSigner:
    """Signs request ids, which a change of password voids."""
    return signing.TimestampSigner(salt=f"web login {client.user.password}", sep=".")
