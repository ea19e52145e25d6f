"""Starts and stops the user's command."""

import asyncio
import os
import re
import shutil
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from accounts.credentials import Credentials
from sandbox.backtest import RunError
from sandbox.backtest.relay import Addresses
from sandbox.backtest.shim.hosts import DOMAINS

STARTUP_FOLDER = Path(__file__).parent / "shim" / "startup"
GRACE_S = 2
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")
# Python's options up to -E, -I or -S. Those that take a value end a group, or have it in the next argument.
_UNSHIMMED = re.compile(r"(?:-[bBdiOPqRsuvx]+ |-[WX] ?\S+ )*-[bBdiOPqRsuvx]*([EIS])")
_OWN_ENVIRONMENT = re.compile(r"(?:sudo|su|doas|ssh|docker|podman|env (?:-|-i|--ignore-environment)) ")


def check(command: Sequence[str], environment: Mapping[str, str]) -> None:
    """Refuses a command that cannot start, or in which Python would not load the shim."""
    if (path := shutil.which(command[0], path=environment.get("PATH"))) is None:
        advice = f" To run a script, write `-- python {command[0]}`." if command[0].endswith(".py") else ""
        raise RunError(f"There is no program called {command[0]!r} that can be run.{advice}")
    with suppress(OSError), Path(path).open("rb") as file:
        if (first_line := file.readline(256)).startswith(b"#!"):
            command = [*os.fsdecode(first_line[2:]).split(), *command]
    if found := _OWN_ENVIRONMENT.match(" ".join([Path(command[0]).name, *command[1:], ""])):
        raise RunError(f"`{found[0].strip()}` would drop the variables that keep a program from reaching Zerodha.")
    for index, argument in enumerate(command):
        if _PYTHON.fullmatch(Path(argument).name) and (found := _UNSHIMMED.match(" ".join(command[index + 1 :]))):
            raise RunError(f"With -{found[1]}, Python cannot be kept from reaching Zerodha. Leave that option out.")
        if argument.startswith("PYTHONPATH="):
            raise RunError("That PYTHONPATH would let Python reach Zerodha. Set it before this command, not within.")


def environment_for(users: Mapping[str, str], account: Credentials, relay: Addresses, **shim: str) -> dict[str, str]:
    """Returns the user's environment with the account, the URLs, the time zone and the shim added."""
    direct = ",".join(filter(None, [users.get("no_proxy") or users.get("NO_PROXY"), "127.0.0.1", *DOMAINS]))
    return {
        **users,
        "KITE_API_KEY": account.api_key,
        "KITE_API_SECRET": account.api_secret,
        "KITE_ACCESS_TOKEN": account.access_token,
        "KITE_USER_ID": account.user_id,
        "KITE_API_URL": relay.url,
        "KITE_LOGIN_URL": f"{relay.url}/connect/login",
        "KITE_TICKER_URL": relay.url.replace("http", "ws", 1),
        "KITE_SHIM": msgspec.json.encode(relay._asdict() | shim).decode(),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(STARTUP_FOLDER), users.get("PYTHONPATH")])),
        "TZ": "Asia/Kolkata",
        "NO_PROXY": direct,
        "no_proxy": direct,
    }


@asynccontextmanager
async def running(
    command: Sequence[str], environment: Mapping[str, str], **streams: Any
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Runs the command, and on leaving stops it and the rest of its process group."""
    try:
        process = await asyncio.create_subprocess_exec(*command, env=environment, start_new_session=True, **streams)
    except OSError as error:
        raise RunError(f"{command[0]} cannot be run: {error.strerror}.") from None
    try:
        yield process
    finally:
        send_signal(process, signal.SIGTERM)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), GRACE_S)
        finally:
            send_signal(process, signal.SIGKILL)
        await process.wait()


def send_signal(process: asyncio.subprocess.Process, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def exit_status(returncode: int) -> int:
    """Returns the status as a shell gives it, which for a signal is 128 more than its number."""
    return returncode if returncode >= 0 else 128 - returncode
