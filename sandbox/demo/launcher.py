"""Starts every process, keeps them running, and stops them in order."""

import fcntl
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import msgspec
import requests

import sandbox
from marketdata.venues import VENUES
from ops import procfile
from sandbox.demo import DemoError, ports, servers
from sandbox.demo.children import Child, stop, wait_until
from sandbox.demo.identity import OBSERVER_HEADER, Accounts, Demo, MarketAccess, Secrets, secrets_of, write_private
from sandbox.demo.throttle import throttle_per_s
from sandbox.exchange import config
from sandbox.exchange.fix.sequences import keep_sequences

MEMBER = "KITE"
LINES = {"KITE-A1": 0, "KITE-A2": 0, "KITE-B1": 1, "KITE-B2": 1}  # and their data centres
DROP_COPY = "KITE-COPY"
EXCHANGE_PORTS = 5

_signals: list[int] = []


@dataclass(frozen=True)
class Options:
    folder: Path
    port: int
    still: bool
    clock: config.Clock
    seed: int | None
    standbys: bool
    first_day: date | None
    strict: bool = False
    steady: bool = False
    scenario: str = ""
    data: str = ""


def run(options: Options) -> None:
    """Runs the demo until it is interrupted or terminated."""
    folder = options.folder
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    try:
        with ExitStack() as stack:
            stack.enter_context(_claimed(folder))
            ports.check_free(options.port, count=3)
            _run(options, stack)
    except KeyboardInterrupt:
        _say("The demo has stopped. Its data is kept.")
    except OSError as error:
        raise DemoError(f"The demo in {folder} cannot run: {error.strerror or error}. Its data is kept.") from None


def _run(options: Options, stack: ExitStack) -> None:
    folder, secrets = options.folder, secrets_of(options.folder)
    commands = commands_of(standbys=options.standbys)
    free = ports.pick(len(commands) + EXCHANGE_PORTS, avoid=range(options.port, options.port + 3))
    exchange_config = exchange_config_of(options, secrets, [free.pop() for _ in range(EXCHANGE_PORTS)])
    run_folder = servers.socket_folder(stack)
    exchange_config.lockstep_folder = str(run_folder)
    exchange_config.catch_up_url = f"http://127.0.0.1:{options.port}/demo/catch-up"
    write_private(folder / "exchange.json", exchange_config)
    running = stack.enter_context(servers.running(folder))
    settings = settings_of(options, secrets, exchange_config, running, run_folder)
    settings["KITE_PROCESSES"] = ",".join(f"{name}=127.0.0.1:{port}" for name, port in zip(commands, free, strict=True))
    write_private(folder / "settings.json", settings)
    # The children run elsewhere, so that no module in the user's working folder can shadow one of ours.
    python_path = os.pathsep.join(filter(None, [str(Path(sandbox.__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    environment = os.environ | settings | {"PYTHONPATH": python_path, "PYTHONUNBUFFERED": "1"}
    popen = {"env": environment, "cwd": settings["KITE_RUN_DIR"]}

    serve = [sys.executable, "-m", "sandbox.exchange", str(folder / "exchange.json")]
    exchange = Child("exchange", serve, folder, popen, before_start=partial(keep_sequences, folder / "exchange"))
    broker = [
        Child(name, command, folder, popen | {"env": environment | {"KITE_PROCESS": name}})
        for name, command in commands.items()
    ]
    stack.callback(stop, exchange)
    stack.callback(stop, *broker)
    stack.callback((folder / "demo.json").unlink, missing_ok=True)

    exchange.start()
    accounts = prepare(folder, environment, exchange)
    for child in broker:
        child.start()
    children = [*running.children, exchange, *broker]
    demo = Demo(
        web=f"http://127.0.0.1:{options.port}",
        api=f"http://127.0.0.1:{options.port + 1}",
        ticker=f"ws://127.0.0.1:{options.port + 2}",
        market=MarketAccess(settings["KITE_EXCHANGE_URL"], secrets.control_token),
        console=f"http://127.0.0.1:{options.port}/demo/staff?key={accounts.staff_key}",
        staff=accounts.staff,
        clients=accounts.clients,
    )
    wait_until(lambda: is_ready(demo), "the broker to reach the exchange", children)
    write_private(folder / "demo.json", demo)
    _welcome(demo, folder)

    stuck: set[str] = set()
    while True:
        time.sleep(0.05)
        if _signals:  # Python drops an exception that is raised while it forks a child
            raise KeyboardInterrupt
        for child in children:
            _revive(child, stuck)
        if time.time() > accounts.tokens_expire_at:
            accounts = _renew_tokens(demo, folder, environment, exchange, accounts)


def _revive(child: Child, stuck: set[str]) -> None:
    """Restarts a dead child. A full disk is reported once, by adding to `stuck`, and does not stop the others."""
    try:
        if child.revive():
            stuck.discard(child.name)
            _say(f"Restarted {child.name}, which had stopped; see {child.log}.")
    except OSError as error:
        if child.name not in stuck:
            stuck.add(child.name)
            _say(f"The restart of {child.name} in {child.folder} has failed: {error.strerror}. The demo keeps trying.")


def _say(text: str) -> None:
    with suppress(OSError):  # our own output may be a file on that disk
        os.write(sys.stdout.fileno(), os.fsencode(f"{text}\n"))


def commands_of(*, standbys: bool) -> dict[str, list[str]]:
    lines = procfile.python_arguments()
    lines |= {f"{name}-2": line for name, line in lines.items() if standbys and name in procfile.WITH_STANDBYS}
    return {name: ["/bin/sh", "-c", f'exec "$0" {arguments}', sys.executable] for name, arguments in lines.items()}


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise DemoError(f"Cannot keep the demo in {folder} ({error.strerror}); set KITE_DATA_DIR.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DemoError(f"A demo is already running in {folder}; set KITE_DATA_DIR to start another.") from None
        try:
            _forget_last_run(folder)
            yield
        finally:
            _forget_last_run(folder)


def _forget_last_run(folder: Path) -> None:
    for name in ("demo.json", "settings.json"):
        (folder / name).unlink(missing_ok=True)
    for pid_file in folder.glob("pids/*.pid"):
        pid_file.unlink()


def exchange_config_of(options: Options, secrets: Secrets, free_ports: list[int]) -> config.Config:
    fix, control, recovery, feed_a, feed_b = free_ports
    return config.Config(
        folder=str(options.folder / "exchange"),
        fix_port=fix,
        control_port=control,
        control_token=secrets.control_token,
        recovery_port=recovery,
        feed_lines=[f"127.0.0.1:{feed_a}", f"127.0.0.1:{feed_b}"],
        sessions=[
            config.Session(
                name,
                secrets.fix_password,
                MEMBER,
                name == DROP_COPY,
                throttle_per_s(),
                fills_only=True,
                needs_origin=True,
            )
            for name in [*LINES, DROP_COPY]
        ],
        still=options.still,
        steady=options.steady,
        scenario=options.scenario,
        data=options.data,
        clock=options.clock,
        first_day=options.first_day,
        seed=secrets.seed if options.seed is None else options.seed,
    )


def settings_of(
    options: Options, secrets: Secrets, exchange: config.Config, running: servers.Servers, run_folder: Path
) -> dict[str, str]:
    line = {"target": config.COMP_ID, "host": "127.0.0.1", "port": exchange.fix_port, "venues": VENUES}
    line |= {"password": secrets.fix_password, "throttle_per_s": throttle_per_s()}
    lines = [line | {"name": name, "group": group} for name, group in LINES.items()]
    lines.append(line | {"name": DROP_COPY, "is_drop_copy": True})
    return {
        "DJANGO_SETTINGS_MODULE": "kite.settings",
        "DATABASE_URL": running.database_url,
        "REDIS_URL": running.redis_url,
        "KITE_DATA_DIR": str(options.folder),
        "KITE_SANDBOX": "1",
        "KITE_STRICT": "1" if options.strict else "0",
        "KITE_SECRET_KEY": secrets.secret_key,
        "KITE_ENCRYPTION_KEYS": secrets.encryption_key,
        "KITE_NAMESPACE": secrets.namespace,
        "KITE_RUN_DIR": str(run_folder),
        "KITE_HOST": "127.0.0.1",
        "KITE_WEB_PORT": str(options.port),
        "KITE_WEB_URL": f"http://127.0.0.1:{options.port}",
        "KITE_API_PORT": str(options.port + 1),
        "KITE_TICKER_PORT": str(options.port + 2),
        "KITE_FIX_LINES": msgspec.json.encode(lines).decode(),
        "KITE_FEED_LINES": ",".join(exchange.feed_lines),
        "KITE_FEED_RECOVERY": f"127.0.0.1:{exchange.recovery_port}",
        "KITE_AUTOMATIC_EOD": "0" if options.still else "1",
        "KITE_POSTBACK_ALLOW_LOOPBACK": "1",
        "KITE_EXCHANGE_URL": f"http://127.0.0.1:{exchange.control_port}",
        "KITE_EXCHANGE_TOKEN": secrets.control_token,
        "KITE_LOCKSTEP_DIR": exchange.lockstep_folder,
        "KITE_QUOTES_ON_DEMAND": "0" if options.still else "1",
        "KITE_STEPPED_CLOCK": "1" if options.clock == "stepped" else "0",
    }


def prepare(folder: Path, environment: dict[str, str], exchange: Child) -> Accounts:
    """Migrates, loads instruments and creates clients. It uses a subprocess, as this one's Django has no database."""
    redirect_url = f"http://127.0.0.1:{environment['KITE_WEB_PORT']}/demo/logged-in"
    command = [sys.executable, "-P", "-m", "kite", "prepare_demo", redirect_url]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as preparing:
        try:
            wait_until(lambda: preparing.poll() is not None, "the migrations", [exchange], timeout_s=600)
        finally:
            preparing.kill()
        if preparing.returncode:
            raise DemoError(_cause(preparing.communicate()[1], folder / "logs" / "prepare.log"))
    return msgspec.json.decode((folder / "accounts.json").read_bytes(), type=Accounts)


def _cause(errors: str, log: Path) -> str:
    """The message for a failed preparation. A traceback is cut to its exception, and saved to the log if possible."""
    if not (exceptions := re.findall(r"^Traceback .*\n(?: .*\n)+(.+)", errors, re.MULTILINE)):
        return errors.strip().removeprefix("CommandError: ")
    with suppress(OSError):
        log.write_text(errors)
    return f"The demo's database could not be prepared ({exceptions[-1]}); see {log}."


def _renew_tokens(demo: Demo, folder: Path, environment: dict[str, str], exchange: Child, old: Accounts) -> Accounts:
    try:
        accounts = prepare(folder, environment, exchange)
        write_private(folder / "demo.json", msgspec.structs.replace(demo, clients=accounts.clients))
    except (DemoError, OSError) as error:
        _say(f"The demo's tokens have expired, and could not be renewed yet: {error}")
        return msgspec.structs.replace(old, tokens_expire_at=time.time() + 60)
    return accounts


def is_ready(demo: Demo) -> bool:
    """Whether all three servers have prices, and an order would reach the exchange."""
    with demo.session() as session:
        session.headers[OBSERVER_HEADER] = demo.market.token
        try:
            for root in (demo.api, demo.web, demo.ticker.replace("ws", "http", 1)):
                if not session.get(f"{root}/quote/ltp?i=NSE:INFY", timeout=10).json()["data"]:
                    return False
            status = session.get(f"{demo.api}/market/status", timeout=10).json()["data"]
        except requests.RequestException:
            return False
    return bool(status) and all(status["venues"].get(venue, {}).get("reachable") for venue in VENUES)


def _welcome(demo: Demo, folder: Path) -> None:
    client = demo.clients[0]
    _say(
        f"""Kite is ready. Ctrl-C stops it.

  Terminal {demo.web}  (press "Enter the demo")
  Console  {demo.console}
  API      {demo.api}
  Ticker   {demo.ticker}
  Login    {demo.web}/connect/login?v=3&api_key={client.api_key}

  User id       {client.user_id}
  Password      {client.password}
  TOTP secret   {client.totp_secret}
  API key       {client.api_key}
  API secret    {client.api_secret}
  Access token  {client.access_token}

{folder / "demo.json"} has all {len(demo.clients)} clients, and the staff. Logs are in {folder / "logs"}."""
    )


def _interrupt(number: int, frame: object) -> None:
    _signals.append(number)
    # A second signal must not cut the shutdown short.
    if len(_signals) == 1:
        raise KeyboardInterrupt
