from backoffice.management.base import StepCommand


class Command(StepCommand):
    pass
