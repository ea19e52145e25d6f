"""Runs the end-of-day step `check_triggers` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
