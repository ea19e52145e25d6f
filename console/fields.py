"""Form fields that several operations share."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from accounts.models import Client


class ClientField(forms.CharField):
    """Takes a client id and cleans it to the Client, or to None if it is optional and left empty."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=12, **options)

    def clean(self, value: Any) -> Client | None:
        client_id = super().clean(value).upper()
        client = Client.objects.select_related("user").filter(id=client_id).first() if client_id else None
        if client_id and client is None:
            raise ValidationError(f"There is no client {client_id}.")
        return client


def plain_choices(values: Iterable[object]) -> list[tuple[str, str]]:
    """Form choices in which each value is its own label."""
    return [(str(each), str(each)) for each in values]
