"""Kite's GTT and alert routes."""

import uuid
from collections.abc import Callable
from hashlib import sha256

from django.db.models import Q, QuerySet
from django.http import QueryDict
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.authentication import login_in
from common.clock import SECOND_US
from common.errors import InputError
from orders.api import forms
from triggers import alerts, gtts, services
from triggers.clock import market_now_us
from triggers.models import ALERTS, GTTS, Status, Trigger
from triggers.parsing import TriggerRequest, invalid

LISTED_FOR_US = 7 * 86_400 * SECOND_US
MAX_PAGE_SIZE = 1000
MAX_PAGE = 100_000
_ALERT_STATUSES = {
    "enabled": Q(status=Status.ACTIVE),
    "disabled": ~Q(status__in=(Status.ACTIVE, Status.DELETED)),
    "deleted": Q(status=Status.DELETED),
}


def _pairs(values: QueryDict) -> list[tuple[str, str]]:
    """Returns the non-blank parameters. The JavaScript client sends a null as a blank."""
    return [(name, value) for name, each in values.lists() for value in each if value]


def _body(request: Request) -> forms.Form:
    return forms.Form(_pairs(request.POST))


def _create(request: Request, read: Callable[[forms.Form], TriggerRequest]) -> Trigger:
    form = _body(request)
    asked = sorted(pair for pair in _pairs(request.POST) if pair[0] != "idempotency_key")
    return services.create(
        login_in(request),
        lambda: read(form),
        key=forms.key(form, request.headers.get("Idempotency-Key", "")),
        fingerprint=sha256(ascii([request.path, asked]).encode()).hexdigest(),
    )


def _gtts(request: Request) -> QuerySet[Trigger]:
    return services.of_client(login_in(request).client_id, GTTS).prefetch_related("instrument")


def _alerts(request: Request) -> QuerySet[Trigger]:
    return services.of_client(login_in(request).client_id, ALERTS).prefetch_related("instrument", "other")


def _gtt_id(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 10):
        raise services.not_found("GTT")
    return int(text)


def _alert_id(text: str) -> uuid.UUID:
    try:
        return uuid.UUID(text)
    except ValueError:
        raise services.not_found("alert") from None


def _alert(request: Request, alert_id: str) -> Trigger:
    if (alert := _alerts(request).filter(uuid=_alert_id(alert_id)).first()) is None:
        raise services.not_found("alert")
    return alert


class GttsView(APIView):
    def get(self, request: Request) -> Response:
        ended = _gtts(request).exclude(status=Status.ACTIVE).filter(updated_us__gte=market_now_us() - LISTED_FOR_US)
        latest = ended.order_by("-updated_us", "-id").values("id")[:MAX_PAGE_SIZE]
        listed = _gtts(request).filter(Q(status=Status.ACTIVE) | Q(id__in=latest))
        return Response(gtts.write(list(listed.order_by("-id"))))

    def post(self, request: Request) -> Response:
        return Response({"trigger_id": _create(request, gtts.read).pk})


class GttView(APIView):
    def get(self, request: Request, gtt_id: str) -> Response:
        if (gtt := _gtts(request).filter(id=_gtt_id(gtt_id)).first()) is None:
            raise services.not_found("GTT")
        return Response(gtts.write([gtt])[0])

    def put(self, request: Request, gtt_id: str) -> Response:
        services.modify_gtt(login_in(request), _gtt_id(gtt_id), gtts.read(_body(request)))
        return Response({"trigger_id": int(gtt_id)})

    def delete(self, request: Request, gtt_id: str) -> Response:
        services.delete_gtt(login_in(request), _gtt_id(gtt_id))
        return Response({"trigger_id": int(gtt_id)})


class AlertsView(APIView):
    def get(self, request: Request) -> Response:
        query = forms.Form(pair for pair in _pairs(request.query_params) if pair[1] != "null")
        wanted = query.choice("status", _ALERT_STATUSES) if "status" in query else ~Q(status=Status.DELETED)
        page = query.whole("page", 1, MAX_PAGE) if "page" in query else 1
        size = query.whole("page_size", 1, MAX_PAGE_SIZE) if "page_size" in query else MAX_PAGE_SIZE
        listed = _alerts(request).filter(wanted).order_by("-id")[(page - 1) * size : page * size]
        return Response(alerts.write(list(listed)))

    def post(self, request: Request) -> Response:
        return Response(alerts.write([_create(request, alerts.read)], with_basket=False)[0])

    def delete(self, request: Request) -> Response:
        # The Go client loses its query string, and that must never be read as "all".
        if not (named := list(filter(None, request.query_params.getlist("uuid")))):
            raise InputError("MISSING_FIELD", "`uuid` is required. Nothing was deleted.")
        services.delete_alerts(login_in(request), set(map(_alert_id, named)))
        return Response(None)


class AlertView(APIView):
    def get(self, request: Request, alert_id: str) -> Response:
        return Response(alerts.write([_alert(request, alert_id)])[0])

    def put(self, request: Request, alert_id: str) -> Response:
        form = _body(request)
        if "status" in form and form.required("status") != "enabled":
            raise invalid("status", "can only be enabled. To stop an alert, delete it")
        alert = services.modify_alert(
            login_in(request), _alert_id(alert_id), alerts.read(form), enables="status" in form
        )
        return Response(alerts.write([alert], with_basket=False)[0])


class AlertHistoryView(APIView):
    def get(self, request: Request, alert_id: str) -> Response:
        alert = _alert(request, alert_id)
        firings = alert.firings.select_related("instrument").order_by("-id")[:MAX_PAGE_SIZE]
        return Response([alerts.write_firing(alert, firing) for firing in firings])
