"""Write-once storage. Nothing here can replace or remove a file."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Protocol
from urllib.parse import urlsplit

from django.conf import settings

from common.errors import ApiError, UnavailableError


class ArchiveError(ApiError):
    """The archive is not as it was sealed."""

    def __init__(self, message: str) -> None:
        super().__init__("ARCHIVE_DAMAGED", message)


class Vault(Protocol):
    def add(self, name: str, content: IO[bytes], keep_until: datetime) -> None:
        """Stores a file atomically. One that already exists is left unchanged."""

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes: ...

    def sizes(self) -> dict[str, int]:
        """Returns the size of every file, by name."""


def vault() -> Vault:
    return S3Vault(settings.ARCHIVE_URL) if settings.ARCHIVE_URL else FolderVault(settings.ARCHIVE_DIR)


class FolderVault:
    def __init__(self, path: Path) -> None:
        self._path = path

    def add(self, name: str, content: IO[bytes], keep_until: datetime) -> None:
        with self._reporting(name):
            self._path.mkdir(0o700, parents=True, exist_ok=True)
            if (self._path / name).exists():
                return
            with tempfile.NamedTemporaryFile(dir=self._path, prefix=".") as unfinished:
                shutil.copyfileobj(content, unfinished)
                unfinished.flush()
                os.fchmod(unfinished.fileno(), 0o400)
                os.fsync(unfinished.fileno())
                os.link(unfinished.name, self._path / name)  # unlike a rename, it cannot overwrite
            folder = os.open(self._path, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        with self._reporting(name), (self._path / name).open("rb") as file:
            file.seek(start)
            return file.read(size)

    def sizes(self) -> dict[str, int]:
        return {path.name: path.stat().st_size for path in self._path.glob("[!.]*")}

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise ArchiveError(f"{name} is missing from the archive.") from None
        except OSError as error:
            raise UnavailableError("ARCHIVE_UNAVAILABLE", f"{self._path / name}: {error.strerror}.") from None


class S3Vault:
    """An S3 bucket with Object Lock in compliance mode: not even its owner can remove a version before its date."""

    def __init__(self, url: str) -> None:
        import boto3  # noqa: PLC0415 - slow to import, and most installations have no bucket

        parts = urlsplit(url)
        if parts.scheme != "s3" or not parts.netloc:
            raise UnavailableError("ARCHIVE_UNAVAILABLE", "KITE_ARCHIVE_URL must read s3://BUCKET/PREFIX.")
        self._url, self._bucket = url, parts.netloc
        self._prefix = f"{parts.path.strip('/')}/".lstrip("/")
        self._s3: Any = boto3.client("s3")

    def add(self, name: str, content: IO[bytes], keep_until: datetime) -> None:
        key = self._prefix + name
        with self._reporting(name):
            lock = self._s3.get_object_lock_configuration(Bucket=self._bucket)["ObjectLockConfiguration"]
            if lock.get("ObjectLockEnabled") != "Enabled":
                raise UnavailableError("ARCHIVE_UNAVAILABLE", f"{self._url} does not have Object Lock enabled.")
            if not self._s3.list_objects_v2(Bucket=self._bucket, Prefix=key)["KeyCount"]:
                locking = {"ObjectLockMode": "COMPLIANCE", "ObjectLockRetainUntilDate": keep_until}
                self._s3.upload_fileobj(content, self._bucket, key, ExtraArgs=locking)

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        part = {} if size is None else {"Range": f"bytes={start}-{start + size - 1}"}
        with self._reporting(name):
            return bytes(self._s3.get_object(Bucket=self._bucket, Key=self._prefix + name, **part)["Body"].read())

    def sizes(self) -> dict[str, int]:
        with self._reporting("The listing"):
            pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=self._prefix)
            files = (each for page in pages for each in page.get("Contents", ()))
            return {each["Key"].removeprefix(self._prefix): each["Size"] for each in files}

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError  # noqa: PLC0415

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in ("NoSuchKey", "InvalidRange"):
                raise ArchiveError(f"{name} is missing from the archive, or cut short.") from None
            raise UnavailableError("ARCHIVE_UNAVAILABLE", f"{self._url}: {error}") from None
