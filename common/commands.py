from typing import Any

import psycopg
from django.core.management import BaseCommand, CommandError
from django.db import InterfaceError, OperationalError

from common.errors import ApiError

POSTGRES_ERRORS = (OperationalError, InterfaceError, psycopg.OperationalError)


class KiteCommand(BaseCommand):
    """A refusal, or losing Postgres, ends it with one sentence, and no traceback."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except ApiError as error:
            raise CommandError(error.message) from None
        except POSTGRES_ERRORS as error:
            raise CommandError(f"{postgres_failure(error)} Run this again once it is back.") from None


def postgres_failure(error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0]
    return f"Postgres has failed: {' '.join(cause.split()).rstrip('.')}."
