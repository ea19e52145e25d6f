"""Runs the end-of-day step `pre_open` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
