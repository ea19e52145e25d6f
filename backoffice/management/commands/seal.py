"""Runs the end-of-day step `seal` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
