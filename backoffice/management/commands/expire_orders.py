"""Runs the end-of-day step `expire_orders` by itself."""

from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
