"""Kite's postbacks: an order's updates, posted to the app that placed it."""

import hmac
from collections.abc import Mapping
from typing import Any

import msgspec
from django.conf import settings

from accounts.encryption import digest
from accounts.models import App
from common.outbox import delivery
from common.outbox.models import Message

TOPIC = "postback"


def postback(order: Mapping[str, Any], *, user_id: str, app_id: int, api_secret: str) -> dict[str, Any]:
    is_update = order["status"] in ("OPEN", "TRIGGER PENDING") and (order["filled_quantity"] or order.get("modified"))
    return {
        **order,
        "status": "UPDATE" if is_update else order["status"],
        "user_id": user_id,
        "app_id": app_id,
        "unfilled_quantity": order["quantity"] - order["filled_quantity"],
        "checksum": digest(order["order_id"] + order["order_timestamp"] + api_secret),
    }


def send(message: Message) -> None:
    from common.outbox import http  # noqa: PLC0415 - slow to load, and only the worker sends

    payload = message.payload
    app = App.objects.filter(id=payload["app_id"]).exclude(postback_url="").first()
    if app is None:
        return  # it has stopped its postbacks since this one was queued
    body = msgspec.json.encode(
        postback(payload["order"], user_id=payload["user_id"], app_id=app.id, api_secret=app.api_secret)
    )
    headers = {
        "Content-Type": "application/json",
        "X-Kite-Delivery": str(message.id),
        # Kite's own checksum covers neither the status nor the price.
        "X-Kite-Signature": f"sha256={hmac.digest(app.api_secret.encode(), body, 'sha256').hex()}",
    }
    http.post(app.postback_url, body, headers, allow_loopback=settings.POSTBACK_ALLOW_LOOPBACK)


delivery.register(TOPIC, send)
