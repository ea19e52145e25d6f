"""Django's `flush`, allowed past the append-only triggers in a sandbox."""

from contextlib import nullcontext
from typing import Any

import pgtrigger
from django.conf import settings
from django.core.management.commands import flush


class Command(flush.Command):
    help = "Empty a sandbox's database. Anywhere else, the append-only tables refuse."

    def handle(self, **options: Any) -> None:
        with pgtrigger.ignore() if settings.SANDBOX else nullcontext():
            super().handle(**options)
