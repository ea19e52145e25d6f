"""Runs the exchange: `python -m sandbox.exchange CONFIG.json [--standby]`."""

import argparse
import asyncio
import contextlib
import logging
import os
import socket
from pathlib import Path

import msgspec

from common import process
from sandbox.exchange import journal
from sandbox.exchange.config import LOOPBACK, Config
from sandbox.exchange.control import server
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.feed import RecoveryLink
from sandbox.exchange.service import Exchange

logger = logging.getLogger("sandbox.exchange")

FOLLOW_S = 0.05


def _listen(port: int, purpose: str) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise ExchangeError(f"The {purpose} port {port} cannot be used: {os.strerror(error.errno or 0)}.") from None


async def _run(config: Config, standby: bool) -> None:
    folder = Path(config.folder)
    reader = journal.Reader(folder)
    while (lock := journal.try_lock(folder)) is None:
        if not standby:
            raise ExchangeError(f"Another exchange is using {folder}. Add --standby to take over when it stops.")
        if reader.path is None:
            logger.info("Following the journal in %s", folder)
        # The writer may remove an old file at any moment.
        with contextlib.suppress(FileNotFoundError):
            reader.catch_up()
        await asyncio.sleep(FOLLOW_S)
    with contextlib.ExitStack() as stack:
        stack.enter_context(lock)
        journal.verify(folder)
        reader.catch_up()
        fix_listener = stack.enter_context(_listen(config.fix_port, "FIX"))
        recovery_listener = stack.enter_context(_listen(config.recovery_port, "recovery"))
        control_listener = stack.enter_context(_listen(config.control_port, "control"))
        exchange = Exchange(config, reader, stack)
        recovery = await asyncio.get_running_loop().create_server(
            lambda: RecoveryLink(exchange.feed), sock=recovery_listener
        )
        stack.callback(recovery.close)
        async with server.serving(exchange, control_listener):
            await exchange.run(fix_listener)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sandbox.exchange", description="Run the simulated exchange.")
    parser.add_argument("config", type=Path, help="a JSON file: see docs/contributing/exchange.md")
    parser.add_argument("--standby", action="store_true", help="follow the journal, and take over when it is free")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s exchange: %(message)s")
    try:
        config = msgspec.json.decode(arguments.config.read_text(encoding="utf-8-sig"), type=Config)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        logger.error("%s cannot be used: %s", arguments.config, error)
        return 1
    try:
        process.serve(_run(config, arguments.standby))
    except (ExchangeError, OSError) as error:
        logger.error("%s", error)
        return 1
    except Exception:
        logger.exception("The exchange has failed")
        return 1
    return 0


if __name__ == "__main__":
    # Everything has been written by now. An ordinary exit would take Python away from under QuickFIX's thread.
    os._exit(main())
