"""Runs the end-of-day step `record_margins` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
