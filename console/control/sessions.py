"""Staff sessions: Django sessions that are valid only if `start` began them. Clients' logins never count."""

import time

from django.contrib import auth
from django.http import HttpRequest

from accounts.callers import caller_of
from console.control import log
from console.models import Staff

LIFE_S = 12 * 3600
IDLE_S = 30 * 60
# Activity is recorded at most this often, so that most requests write nothing.
NOTED_EVERY_S = 60


def start(request: HttpRequest, member: Staff, how: str = "") -> None:
    request.session.flush()
    auth.login(request, member.user)
    request.session.update({"began_at": time.time(), "active_at": time.time(), "generation": member.generation})
    request.session.set_expiry(LIFE_S)
    log.record_event(log.StaffActor(member, caller_of(request).address), "signed in", note=how)


def member_of(request: HttpRequest, *, may_be_idle: bool = False) -> Staff | None:
    session, now = request.session, time.time()
    if now > session.get("began_at", 0) + LIFE_S or (now > session["active_at"] + IDLE_S and not may_be_idle):
        return None
    if not request.user.is_authenticated:
        return None
    member = Staff.objects.filter(user=request.user, generation=session["generation"]).first()
    if member is not None:
        member.user = request.user
    return member


def record_activity(request: HttpRequest) -> None:
    """Resets the session's idle timer, unless it has already run out."""
    if NOTED_EVERY_S < time.time() - request.session["active_at"] <= IDLE_S:
        request.session["active_at"] = time.time()
