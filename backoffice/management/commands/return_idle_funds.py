"""Runs the end-of-day step `return_idle_funds` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
