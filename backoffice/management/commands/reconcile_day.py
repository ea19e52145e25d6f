"""Runs the end-of-day step `reconcile_day` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
