"""Runs the end-of-day step `drop_old_days` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
