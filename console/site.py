"""The admin site. It has no URL but those added here, each with its roles, and no model can be edited through it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import django.db
from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.templatetags.static import static
from django.urls import URLPattern, path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from unfold.sites import UnfoldAdminSite

from accounts.callers import caller_of
from accounts.selectors import broker
from common.errors import ApiError
from console.blocks import Notice, Page, url
from console.control import sessions
from console.control.log import StaffActor
from console.control.roles import Roles
from console.models import Action, Staff

SECTIONS = ("Control room", "Risk desk", "Back office", "Records", "Control")

View = Callable[..., Page | HttpResponseBase]
AnyView = TypeVar("AnyView", bound=View)


class StaffRequest(HttpRequest):
    member: Staff
    actor: StaffActor


class Menu(NamedTuple):
    section: str
    title: str
    icon: str  # a name from Material Symbols


class Route(NamedTuple):
    pattern: URLPattern
    roles: Roles | None  # None if it needs no sign-in
    methods: tuple[str, ...]
    menu: Menu | None


class Site(UnfoldAdminSite):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.routes: dict[str, Route] = {}

    def page(
        self,
        route: str,
        name: str,
        *,
        roles: Roles,
        menu: Menu | None = None,
        methods: tuple[str, ...] = ("GET", "HEAD"),
        may_be_idle: bool = False,
    ) -> Callable[[AnyView], AnyView]:
        """Registers a view for staff with these roles.

        `may_be_idle` skips the idle timeout, for a wall display that shows no client's data.
        """

        def add(view: AnyView) -> AnyView:
            self._add(route, name, _guarded(view, roles, may_be_idle), roles, methods, menu)
            return view

        return add

    def public_page(self, route: str, name: str, methods: tuple[str, ...]) -> Callable[[AnyView], AnyView]:
        """Registers a view that needs no sign-in."""

        def add(view: AnyView) -> AnyView:
            self._add(route, name, view, None, methods, None)
            return view

        return add

    def get_urls(self) -> list[URLPattern]:
        return [route.pattern for route in self.routes.values()]

    def has_permission(self, request: HttpRequest) -> bool:
        return hasattr(request, "member")

    def menu_of(self, member: Staff) -> list[tuple[str, Menu]]:
        return [
            (name, route.menu)
            for name, route in self.routes.items()
            if route.menu and route.roles is not None and member.may(route.roles)
        ]

    def get_sidebar_list(self, request: StaffRequest) -> list[dict[str, Any]]:
        groups: dict[str, list[dict[str, Any]]] = {section: [] for section in SECTIONS}
        badges = {"approvals": Action.objects.filter(state=Action.State.PENDING).count()}
        for name, (section, title, icon) in self.menu_of(request.member):
            address = url(name)
            is_active = request.path == address or (name != "index" and request.path.startswith(address))
            item = {"title": title, "icon": icon, "link": address, "active": is_active, "badge": badges.get(name)}
            groups[section].append(item | {"has_permission": True})
        return [{"title": section, "items": items} for section, items in groups.items() if items]

    def extra_context(self, context: dict[str, Any], request: HttpRequest) -> dict[str, Any]:
        firm = broker()
        return context | {
            "site_title": firm.name,
            "site_header": firm.name,
            "site_subheader": "Staff console",
            "site_icon": "/broker/logo" if firm.logo else None,
            "site_symbol": "monitoring",
            "site_url": None,
            "environment": ["Sandbox", "warning"] if settings.SANDBOX else None,
            "styles": [static("console/console.css")],
            "scripts": [static("console/console.js")],
            "sidebar_show_search": False,
        }

    def _add(
        self, route: str, name: str, view: View, roles: Roles | None, methods: tuple[str, ...], menu: Menu | None
    ) -> None:
        if name in self.routes:
            raise ValueError(f"Two pages are named {name}.")
        pattern = path(route, never_cache(require_http_methods(methods)(self._rendered(view))), name=name)
        self.routes[name] = Route(pattern, roles, methods, menu)

    def _rendered(self, view: View) -> Callable[..., HttpResponse]:
        @wraps(view)
        def answer(request: HttpRequest, **arguments: Any) -> Any:
            try:
                page = _page_of(view, request, arguments)
                return self._render(request, page) if isinstance(page, Page) else page
            except django.db.OperationalError:
                return HttpResponse("Postgres is not answering.", status=503, content_type="text/plain")

        return answer

    def _render(self, request: HttpRequest, page: Page) -> HttpResponse:
        member = getattr(request, "member", None)
        context = {"page": page, "title": page.title, "member": member, **page.context}
        if _is_refresh(request):
            return render(request, "console/blocks.html", context | {"blocks": page.blocks}, status=page.status)
        request.current_app = self.name
        template = page.template if member else "console/door.html"
        return render(request, template, self.each_context(request) | context, status=page.status)


def _page_of(view: View, request: HttpRequest, arguments: dict[str, Any]) -> Page | HttpResponseBase:
    if (request.encoding or "utf-8").lower() != "utf-8":
        return HttpResponse("The request must be sent as UTF-8.", status=400, content_type="text/plain")
    texts = [request.path, *(text for form in (request.GET, request.POST) for _, each in form.lists() for text in each)]
    if any("\0" in text for text in [*texts, *request.POST]):
        return HttpResponse("The request holds a NUL character.", status=400, content_type="text/plain")
    try:
        return view(request, **arguments)
    except Http404:
        return _refusal("Not found", "There is no such record.", 404)
    except ApiError as error:
        return _refusal("That cannot be done", error.message, error.status)


def _guarded(view: View, roles: Roles, may_be_idle: bool) -> View:
    @wraps(view)
    def answer(request: StaffRequest, **arguments: Any) -> Page | HttpResponseBase:
        member = sessions.member_of(request, may_be_idle=may_be_idle)
        if member is None and _is_refresh(request):
            return HttpResponse("Your session has ended. Sign in again.", status=403, content_type="text/plain")
        if member is None:
            return redirect_to_login(request.get_full_path(), url("login"))
        if not _is_refresh(request):
            sessions.record_activity(request)
        request.member, request.actor = member, StaffActor(member, caller_of(request).address)
        if not member.may(roles):
            return _refusal("Not for your role", f"This is for: {', '.join(roles) or 'superusers'}.", 403)
        return view(request, **arguments)

    return answer


def _is_refresh(request: HttpRequest) -> bool:
    return "X-Refresh" in request.headers


def _refusal(title: str, text: str, status: int) -> Page:
    return Page(title, [Notice(text, "bad")], status=status)


site = Site()
