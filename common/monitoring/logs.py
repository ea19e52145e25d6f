"""Log formatters, plain and JSON, that redact secrets from messages and tracebacks."""

import json
import logging
import re
from collections.abc import Iterable
from datetime import UTC, datetime

HIDDEN = "[hidden]"
SHORTEST_SECRET = 8  # hiding a shorter one would mangle ordinary words

_SECRET_NAME = r"\w*(?:token|secret|password|checksum|totp|cookie|session|csrf)"
_SECRETS = (
    r"(?<=token )[\w-]+:[\w-]+",  # an Authorization header
    rf"(?P<name>\b(?!instrument_|exchange_)(?!token\b){_SECRET_NAME}['\"]?[=:] ?['\"]?)[^\s&'\",;)]+",
    r"(?P<tag>(?:^|[\x01|{ '])554'?(?:=|: '))[^\x01|']+",  # the password of a FIX Logon
    r"(?P<user>://[^\s:/@]*:)[^\s@/]+(?=@)",  # the password in a URL
)
# An order id is a trading date, a partition and a serial number.
_ORDER_ID = re.compile(r"(?<!\d)[2-9]\d(?:0[1-9]|1[0-2])[0-3]\d[01]\d{9}(?!\d)")


class Redacting(logging.Formatter):
    """Hides the values of `secrets`, and anything that looks like a secret."""

    def __init__(self, secrets: Iterable[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        known = [re.escape(secret) for secret in secrets if len(secret) >= SHORTEST_SECRET]
        self._pattern = re.compile("|".join([*known, *_SECRETS]), re.IGNORECASE)

    def redact(self, text: str) -> str:
        return self._pattern.sub(lambda found: "".join(found.groups("")) + HIDDEN, text)

    def format(self, record: logging.LogRecord) -> str:
        return self.redact(super().format(record))


class Json(Redacting):
    def __init__(self, secrets: Iterable[str], process: str) -> None:
        super().__init__(secrets)
        self._process = process

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "process": self._process,
            "logger": record.name,
            "message": self.redact(message),
        }
        if record.exc_info:
            line["exception"] = self.redact(self.formatException(record.exc_info))
        if order_id := _ORDER_ID.search(f"{message} {line.get('exception', '')}"):
            line["order_id"] = order_id[0]
        return json.dumps(line)
