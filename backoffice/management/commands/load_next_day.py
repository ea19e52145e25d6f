"""Runs the end-of-day step `load_next_day` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
