"""The page at /connect/login, which hands an app a request token."""

from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from msgspec import Meta, Struct

from accounts import logins
from accounts.login_throttle import remember_browser
from accounts.models import App
from accounts.selectors import broker
from accounts.services import issue_request_token
from accounts.signin import sign_in
from common.errors import ApiError, InputError, TokenError
from common.http import envelope
from common.http.drf import error_response
from common.http.fields import stated
from common.http.operations import HTML, operation

MAX_REDIRECT_PARAMS_BYTES = 2000
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
REFUSALS = {400: "A bad link or field", 403: "Wrong credentials", 429: "Too many guesses"}
_FORM_STATUSES = {302: "To the app's redirect URL, with `request_token`", **REFUSALS}

UserId = Annotated[str, Meta(max_length=12)]
Password = Annotated[str, Meta(max_length=256), stated(format="password")]


class LinkQuery(Struct):
    api_key: Annotated[str, Meta(max_length=64)]
    redirect_params: Annotated[str, Meta(description="A query string, handed back on the redirect.")] = ""


class PageForm(Struct):
    """What a browser posts for `SignInForm`."""

    user_id: UserId
    password: Password
    totp: Annotated[str, Meta(max_length=12)]
    csrfmiddlewaretoken: Annotated[str, Meta(description="From the page.")]


class LinkForm(forms.Form):
    api_key = forms.CharField(max_length=64)
    redirect_params = forms.CharField(required=False)


class SignInForm(forms.Form):
    user_id = forms.CharField(
        label="User ID",
        max_length=12,
        widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "characters", "autofocus": True}),
    )
    password = forms.CharField(
        max_length=256, strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )
    totp = forms.CharField(
        label="TOTP",
        max_length=12,
        help_text="The six digits in your authenticator app.",
        widget=forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"}),
    )

    def clean_user_id(self) -> str:
        return str(self.cleaned_data["user_id"]).upper()

    def clean_totp(self) -> str:
        """Removes spaces, because authenticator apps show one in the middle."""
        digits = "".join(self.cleaned_data["totp"].split())
        if len(digits) != 6 or not digits.isdecimal():
            raise ValidationError("A TOTP has six digits.")
        return digits


@operation(form=LinkQuery, media_type=HTML, statuses={400: "A bad link"})
@operation("POST /connect/login", "The login page's form", form=PageForm, media_type=HTML, statuses=_FORM_STATUSES)
@never_cache
def login(request: HttpRequest) -> HttpResponse:
    """The login page.

    Post its form to the page's own address, query included.
    """
    if request.method not in ("GET", "HEAD", "POST"):
        return error_response(envelope.wrong_method(str(request.method)))
    if (request.encoding or "utf-8").lower() != "utf-8":
        return show(request, 400, error="The form must be sent as UTF-8.")
    try:
        app, passed_back = _read_link(request.GET)
    except ApiError as error:
        return show(request, error.status, error=error.message)
    page: dict[str, Any] = {
        "destination": urlsplit(app.redirect_url).hostname,
        "read_only": app.read_only,
        "may_renew": app.may_renew,
    }
    if request.method != "POST":
        if _has_enctoken(request, app):
            return _back_to(app, passed_back)
        return show(request, 200, form=SignInForm(), **page)
    form = SignInForm(request.POST)
    if not form.is_valid():
        return show(request, 400, form=form, **page)
    try:
        sign_in(request, only=app.client, **form.cleaned_data)
    except ApiError as error:
        return show(request, error.status, form=form, error=error.message, **page)
    response = _back_to(app, passed_back)
    remember_browser(response, app.client.user)
    return response


def redirect_url(registered: str, passed_back: list[tuple[str, str]], request_token: str) -> str:
    """Returns where a login ends: an app's registered URL, with the request token added."""
    ours = {"action": "login", "status": "success", "request_token": request_token}
    url = urlsplit(registered)
    query = urlencode([*(pair for pair in passed_back if pair[0] not in ours), *ours.items()])
    return url._replace(query=f"{url.query}&{query}" if url.query else query).geturl()


def _back_to(app: App, passed_back: list[tuple[str, str]]) -> HttpResponse:
    return HttpResponseRedirect(redirect_url(app.redirect_url, passed_back, issue_request_token(app=app)))


def _has_enctoken(request: HttpRequest, app: App) -> bool:
    """Whether the app's owner has logged in as at Kite's website, which only a sandbox allows."""
    if not (settings.SANDBOX and (token := request.COOKIES.get(logins.ENCTOKEN))):
        return False
    try:
        return logins.require(logins.cookie(token)).client_id == app.client_id
    except TokenError:
        return False


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return show(request, 403, error="This form has expired, or cookies are off. Open the login link again.")


def _read_link(query: QueryDict) -> tuple[App, list[tuple[str, str]]]:
    link = LinkForm(query)
    if not link.is_valid():
        field, problems = next(iter(link.errors.items()))
        raise InputError("INVALID_FIELD", f"The login link's `{field}` is not valid. {problems[0]}")
    app = App.objects.select_related("client__user").filter(api_key=link.cleaned_data["api_key"]).first()
    if app is None:
        raise InputError("INVALID_API_KEY", "No app has the `api_key` in this login link.")
    passed_back = parse_qsl(link.cleaned_data["redirect_params"], keep_blank_values=True)
    if len(urlencode(passed_back)) > MAX_REDIRECT_PARAMS_BYTES:
        raise InputError("INVALID_FIELD", f"`redirect_params` may be {MAX_REDIRECT_PARAMS_BYTES} bytes once encoded.")
    return app, passed_back


def show(request: HttpRequest, status: int, template: str = "accounts/login.html", **context: Any) -> HttpResponse:
    firm = broker()
    response = render(request, template, context | {"broker": firm.name, "has_logo": bool(firm.logo)}, status=status)
    response.headers["Content-Security-Policy"] = POLICY
    return response
