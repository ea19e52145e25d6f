"""Runs the end-of-day step `apply_actions` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
