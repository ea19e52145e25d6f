"""The demo's staff, and a link that signs in as any of them."""

import secrets

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from accounts.models import Authenticator
from accounts.second_factor import new_secret
from console.control import sessions, staff
from console.control.roles import Role
from console.models import Staff
from sandbox.demo.identity import StaffCredentials

# Those with no role are superusers, who can approve each other's requests.
MEMBERS = {"demo.admin1": [], "demo.admin2": [], **{f"demo.{role}": [role.value] for role in Role}}


def create() -> list[StaffCredentials]:
    return [_create(name, roles) for name, roles in MEMBERS.items()]


def _create(name: str, roles: list[str]) -> StaffCredentials:
    full_name, email = name.replace(".", " ").title(), f"{name}@broker.example"
    member = staff.create(name=name, full_name=full_name, email=email, roles=roles, is_superuser=not roles)
    credentials = StaffCredentials(name, secrets.token_hex(10), new_secret(), member.titles)
    staff.set_password(member, credentials.password)
    Authenticator.objects.create(user=member.user, name="Authenticator", secret=credentials.totp_secret)
    return credentials


def key() -> str:
    """The key in the staff sign-in link. It is as secret as the passwords that are printed beside it."""
    return salted_hmac("demo staff", "", algorithm="sha256").hexdigest()[:32]


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def choose(request: HttpRequest) -> HttpResponse:
    if not constant_time_compare(request.GET.get("key", ""), key()):
        raise Http404
    members = Staff.objects.filter(name__in=MEMBERS, user__is_active=True).select_related("user").order_by("name")
    if request.method != "POST":
        return render(request, "sandbox/staff.html", {"members": members})
    name = request.POST.get("name")
    sessions.start(request, get_object_or_404(members, name=name if name in MEMBERS else ""), "By the demo's link.")
    return redirect(reverse("admin:index"))
