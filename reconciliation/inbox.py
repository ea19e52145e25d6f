"""The folder into which the exchanges', the depository's and the bank's files are put."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from fnmatch import fnmatch
from pathlib import Path

from django.conf import settings

from common.errors import InputError
from common.tabular import FileError

# The names of unfinished downloads and of spreadsheets' lock files.
_UNFINISHED = ("*.part", "*.partial", "*.crdownload", "*.filepart", "*.tmp", ".*", "~$*")


class Inbox:
    """Finds a day's files, in the inbox itself or in its YYYYMMDD folder."""

    def __init__(self, day: date) -> None:
        self.day = day
        self.digests: dict[str, str] = {}  # of the files read, by name
        folders = (folder for folder in (settings.INBOX_DIR, folder_of(day)) if folder.is_dir())
        self._paths = sorted(
            path
            for folder in folders
            for path in folder.iterdir()
            if path.is_file() and not any(fnmatch(path.name, pattern) for pattern in _UNFINISHED)
        )

    def is_cleared(self) -> bool:
        return not any(f"{self.day:%Y%m%d}" in path.name for path in self._paths)

    def matching(self, pattern: str) -> list[Path]:
        return [path for path in self._paths if fnmatch(path.name.casefold(), pattern.casefold())]

    def find(self, pattern: str) -> Path | None:
        found = self.matching(pattern)
        if found[1:]:
            raise InputError("FILE_REPEATED", f"A file is repeated: {' and '.join(map(str, found))}. Keep only one.")
        return found[0] if found else None

    def require(self, pattern: str) -> Path:
        if (path := self.find(pattern)) is None:
            raise InputError("FILE_MISSING", f"The file {pattern} is missing from {folder_of(self.day)}.")
        return path

    @contextmanager
    def reading(self, pattern: str) -> Iterator[Path]:
        """Yields a file's path, and records its digest afterwards. Adds its name to any `FileError` raised."""
        path = self.require(pattern)
        try:
            yield path
        except FileError as error:
            raise InputError("FILE_REFUSED", f"{path.name} is refused. {error}") from None
        self.note(path)

    def note(self, path: Path) -> None:
        with path.open("rb") as file:
            self.digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()


def folder_of(day: date) -> Path:
    return Path(settings.INBOX_DIR, f"{day:%Y%m%d}")
