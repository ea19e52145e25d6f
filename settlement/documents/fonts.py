"""Finds the Noto fonts, which cover the scripts of India's scheduled languages. System fonts are never used."""

from pathlib import Path

from django.conf import settings

from common import conda
from common.errors import UnavailableError

RELEASE = "20201206"


def installed() -> Path:
    try:
        return conda.installed(f"noto-{RELEASE}", [f"font-ttf-noto =={RELEASE}"], what="the Noto fonts") / "fonts"
    except conda.InstallError as error:
        raise UnavailableError("NO_FONTS", f"{error}; set KITE_NOTE_FONTS to a folder that has them.") from error


def folder() -> Path:
    return Path(settings.NOTE_FONTS) if settings.NOTE_FONTS else installed()
