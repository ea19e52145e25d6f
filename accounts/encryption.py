"""Secrets at rest: encrypted when we must read them back, hashed when we need only recognise them."""

import hashlib
from typing import Any

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models


def digest(text: str) -> str:
    """Hashes a token. Tokens are long and random, so a fast hash without salt is enough."""
    return hashlib.sha256(text.encode()).hexdigest()


def cipher() -> MultiFernet:
    try:
        return MultiFernet([Fernet(key) for key in settings.ENCRYPTION_KEYS])
    except ValueError as error:
        raise ImproperlyConfigured("KITE_ENCRYPTION_KEYS must list one or more Fernet keys.") from error


class EncryptedField(models.TextField[str, str]):
    """Plain text in Python, and a Fernet token in the database. It cannot be searched."""

    def get_prep_value(self, value: Any) -> str:
        return cipher().encrypt(value.encode()).decode()

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> str | None:
        """Decrypts a value. None comes from an outer join that found no row."""
        return None if value is None else cipher().decrypt(value).decode()
