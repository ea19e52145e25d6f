"""Form fields that the back office's operations share."""

import re
from datetime import date
from decimal import Decimal
from typing import Any, TypeAlias

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest

from common.errors import InputError
from common.money import PAISE_PER_RUPEE
from ledger.services import MAX_AMOUNT

# Commas only where Indian or Western grouping puts them, so that "1500,50" is never read as 150050.
_FIGURE = re.compile(r"(-?)₹?((?:\d{1,13}|\d{1,3}(?:,\d{2,3}){0,4},\d{3})(?:\.\d{1,2})?)", re.ASCII)
EARLIEST, LATEST = date(2000, 1, 1), date(2099, 12, 31)
MOST_FILES = 60

Upload: TypeAlias = "UploadedFile[Any]"


class CountField(forms.IntegerField):
    """A whole number, with or without commas. It must be positive unless `min_value` says otherwise."""

    widget = forms.TextInput
    default_error_messages = {"invalid": "Enter a whole number, such as 1,50,000."}
    scale = 1

    def __init__(self, *, min_value: int | None = 1, **options: Any) -> None:
        super().__init__(**options)
        self.least = min_value

    def to_python(self, value: Any) -> int | None:
        if not (text := str(value or "").strip()):
            return None
        match = _FIGURE.fullmatch(text)
        if match is None or (units := Decimal(match[1] + match[2].replace(",", "")) * self.scale) % 1:
            raise ValidationError(self.error_messages["invalid"])
        if self.least is not None and units < self.least:
            raise ValidationError("It must be more than zero." if self.least else "It cannot be negative.")
        if abs(units) > MAX_AMOUNT:
            raise ValidationError("It is more than the ledger can hold.")
        return int(units)


class RupeesField(CountField):
    """An amount in rupees, cleaned to paise."""

    default_error_messages = {"invalid": "Enter rupees with at most two decimals, such as 1,50,000.50."}
    scale = PAISE_PER_RUPEE


class DayField(forms.DateField):
    widget = forms.DateInput({"type": "date"}, "%Y-%m-%d")
    input_formats = ["%Y-%m-%d"]

    def validate(self, value: date | None) -> None:
        super().validate(value)
        if value and not EARLIEST <= value <= LATEST:
            raise ValidationError(f"It must be from {EARLIEST} to {LATEST}.")


def day_asked(request: HttpRequest) -> date | None:
    """The `day` in a page's query."""
    try:
        day: date | None = DayField(required=False).clean(request.GET.get("day"))
    except ValidationError as error:
        raise InputError("INVALID_FIELD", f"`day`: {error.messages[0]}") from None
    return day


class LineField(forms.CharField):
    """Free text that others will read, on one line."""

    def to_python(self, value: Any) -> str:
        text = " ".join((super().to_python(value) or "").split())
        if not text.replace("\u200c", "").replace("\u200d", "").isprintable():
            raise ValidationError("It holds a character that cannot be printed.")
        return text


class CapitalsField(LineField):
    def to_python(self, value: Any) -> str:
        return super().to_python(value).upper()


class LinesField(forms.CharField):
    widget = forms.Textarea({"rows": 3})

    def to_python(self, value: Any) -> str:
        return "\n".join(line.strip() for line in (super().to_python(value) or "").splitlines())


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = _FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Upload]:
        if len(data) > MOST_FILES:
            raise ValidationError(f"Choose at most {MOST_FILES} files at a time.")
        return [forms.FileField.clean(self, each) for each in data or [None]]
