"""Pins or releases the degradation level."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand
from django.db import transaction

from accounts import staff_log
from common.degradation import Level
from orders import controls


class Command(BaseCommand):
    help = "Pins the degradation level, or with `auto` lets the RMS set it again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("level", choices=["auto", *(level.name.lower() for level in Level)])

    @transaction.atomic
    def handle(self, *args: Any, level: str, **options: Any) -> str:
        staff_log.log_command(
            "Pin the degradation level", old={"Level": controls.pinned_name()}, new={"Level": level.upper()}
        )
        controls.pin_level(Level.__members__.get(level.upper()))
        if level == "auto":
            return "The degradation level follows the RMS's strain."
        return f"The degradation level is pinned at {level.upper()}."
