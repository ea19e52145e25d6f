"""Runs the end-of-day step `settle` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
