"""Runs the end-of-day step `issue_notes` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
