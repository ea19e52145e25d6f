"""Runs the end-of-day step `list_debits` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
