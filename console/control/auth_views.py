"""Views for signing in and out, accepting an invitation, and changing one's own password."""

from typing import Any

from django import forms
from django.contrib import auth
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.debug import sensitive_post_parameters

from accounts import login_throttle, second_factor
from accounts.callers import caller_of
from common.errors import ApiError
from console.blocks import Notice, Page, url
from console.control import log, sessions, staff
from console.control.action_pages import READ_AND_WRITE
from console.control.roles import ALL_STAFF
from console.models import Staff
from console.site import StaffRequest, site


def _password(label: str, purpose: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": purpose})
    return forms.CharField(label=label, max_length=200, strip=False, widget=widget)


def _code(label: str) -> forms.CharField:
    return forms.CharField(label=label, max_length=40, widget=forms.TextInput({"autocomplete": "one-time-code"}))


class SignIn(forms.Form):
    name = forms.CharField(max_length=30, widget=forms.TextInput({"autofocus": True, "autocomplete": "username"}))
    password = _password("Password", "current-password")
    totp = _code("TOTP or recovery code")


class NewPassword(forms.Form):
    new_password = _password("New password", "new-password")
    again = _password("The same again", "new-password")

    def __init__(self, data: Any, member: Staff) -> None:
        super().__init__(data)
        self._user = member.user

    def clean_new_password(self) -> Any:
        validate_password(self.cleaned_data["new_password"], self._user)
        return self.cleaned_data["new_password"]

    def clean_again(self) -> Any:
        if self.cleaned_data["again"] != self.data.get("new_password"):
            raise ValidationError("The two passwords differ.")
        return self.cleaned_data["again"]


class Enrolment(NewPassword):
    totp = _code("The code that the app shows")


class PasswordChange(NewPassword):
    password = _password("Present password", "current-password")
    field_order = ["password"]


@site.public_page("login/", "login", READ_AND_WRITE)
@sensitive_post_parameters()
def sign_in(request: HttpRequest) -> Page | HttpResponseBase:
    form, status = SignIn(request.POST or None), 400 if request.POST else 200
    if form.is_valid():
        try:
            member = staff.sign_in(request, **form.cleaned_data | {"name": form.cleaned_data["name"].lower()})
        except ApiError as error:
            form.add_error(None, error.message.replace("user ID", "name"))
            status = error.status
        else:
            sessions.start(request, member)
            onward = request.GET.get("next", "")
            is_ours = onward.startswith(url("index")) and url_has_allowed_host_and_scheme(onward, None)
            response = redirect(onward if is_ours and onward.isprintable() else url("index"))
            login_throttle.remember_browser(response, member.user)
            return response
    return _door("Sign in", status, form=form, submit="Sign in")


@site.public_page("logout/", "logout", ("POST",))
def sign_out(request: HttpRequest) -> HttpResponseBase:
    auth.logout(request)
    return redirect(url("login"))


@site.public_page("enrol/", "enrol", READ_AND_WRITE)
@sensitive_post_parameters()
def enrol(request: HttpRequest) -> Page:
    """Accepts an invitation in three pages: post the token from the URL, scan the QR code, keep the recovery codes."""
    title, token = "Set up your sign-in", request.POST.get("token", "")
    if request.method != "POST":
        return _door(title, 200, asks_token=True, submit="Begin")
    member = staff.invited(token)
    form = Enrolment(request.POST if "totp" in request.POST else None, member)
    if form.is_valid():
        if codes := staff.enrol(member, password=form.cleaned_data["new_password"], totp=form.cleaned_data["totp"]):
            log.record_event(log.StaffActor(member, caller_of(request).address), "enrolled")
            return _door("Keep these recovery codes", 200, codes=codes)
        form.add_error("totp", "This is not the new authenticator's code.")
    begun = second_factor.recent_enrolment(member.user).first() if form.is_bound else None
    shown = second_factor.describe(begun) if begun else second_factor.begin_enrolment(member.user)
    return _door(title, 400 if form.errors else 200, form=form, token=token, enrolment=shown, submit="Finish")


@site.page("password/", "password_change", roles=ALL_STAFF, methods=READ_AND_WRITE)
@sensitive_post_parameters()
def change_password(request: StaffRequest) -> Page:
    member, title = request.member, "Change your password"
    form = PasswordChange(request.POST or None, member)
    if form.is_valid():
        login_throttle.count(key := f"staff-change:{member}")
        if member.user.check_password(form.cleaned_data["password"]):
            login_throttle.forget(key)
            staff.set_password(member, form.cleaned_data["new_password"])
            auth.update_session_auth_hash(request, member.user)
            log.record_event(request.actor, "changed password")
            return Page(title, [Notice("It is changed, and your other sessions have ended.", "good")])
        form.add_error("password", "This is not your password.")
    return Page(title, template="console/form.html", context={"form": form}, status=400 if form.errors else 200)


def _door(title: str, status: int, **context: object) -> Page:
    return Page(title, context=context, status=status)
