"""A demo's stored secrets and accounts, and the `demo.json` that it publishes while it runs."""

import base64
import os
import secrets
from pathlib import Path
from typing import Any, Self

import msgspec
import requests

from accounts.credentials import Credentials

# A request with the market's token in this header is not a program's, and a strict demo lets it be.
OBSERVER_HEADER = "X-Market-Token"


def _secret() -> str:
    return secrets.token_urlsafe(48)


class Secrets(msgspec.Struct):
    """Secrets that are generated at random for each demo folder."""

    secret_key: str = msgspec.field(default_factory=_secret)
    encryption_key: str = msgspec.field(default_factory=lambda: base64.urlsafe_b64encode(os.urandom(32)).decode())
    fix_password: str = msgspec.field(default_factory=_secret)
    control_token: str = msgspec.field(default_factory=_secret)
    namespace: str = msgspec.field(default_factory=lambda: f"kite{secrets.token_hex(4)}")
    seed: int = msgspec.field(default_factory=lambda: secrets.randbelow(2**31))


class StaffCredentials(msgspec.Struct):
    user_id: str
    password: str
    totp_secret: str
    roles: list[str]


class Accounts(msgspec.Struct):
    """`accounts.json`, kept between runs because the database has only hashes of these passwords and tokens."""

    clients: list[Credentials]
    tokens_expire_at: float
    staff: list[StaffCredentials] = []
    staff_key: str = ""


class MarketAccess(msgspec.Struct):
    """The address and token of the exchange's control API."""

    url: str
    token: str


class Demo(msgspec.Struct):
    web: str
    api: str
    ticker: str
    market: MarketAccess
    console: str  # signs in as any of the staff
    staff: list[StaffCredentials]
    clients: list[Credentials]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return msgspec.json.decode((folder / "demo.json").read_bytes(), type=cls)

    def session(self, client: Credentials | None = None) -> requests.Session:
        """An HTTP session that is logged in as `client`, or as the first client."""
        session = requests.Session()
        session.trust_env = False
        session.headers["Authorization"] = (client or self.clients[0]).authorization
        return session


def secrets_of(folder: Path) -> Secrets:
    path = folder / "secrets.json"
    if not path.exists():
        write_private(path, Secrets())
    return msgspec.json.decode(path.read_bytes(), type=Secrets)


def write_private(path: Path, value: Any) -> None:
    """Atomically writes a value as a JSON file that only its owner can read."""
    unfinished = path.with_suffix(".new")
    with open(unfinished, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
