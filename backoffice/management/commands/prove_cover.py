"""Runs the end-of-day step `prove_cover` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
