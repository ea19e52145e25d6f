from typing import Any

from django.core.management import BaseCommand, CommandError

from common.errors import ApiError


class KiteCommand(BaseCommand):
    """A refusal ends it with one sentence, and no traceback."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except ApiError as error:
            raise CommandError(error.message) from None
