from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from common.errors import ApiError
from common.tabular import FileError
from marketdata.loading import load_instruments

# Each loader takes all of its file or none of it, and returns a summary to print.
LOADERS: dict[str, Callable[[Path], object]] = {
    "instruments": load_instruments,
}


class Command(BaseCommand):
    help = "Load a reference file, plain, gzipped or zipped. A file with any fault changes nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("kind", choices=LOADERS)
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, kind: str, file: Path, **options: Any) -> None:
        try:
            summary = LOADERS[kind](file)
        except FileError as error:
            raise CommandError(f"Nothing was loaded from {file}. {error}") from None
        except ApiError as error:
            raise CommandError(error.message) from None
        self.stdout.write(str(summary))
