"""Prepares the demo's database, instruments and accounts."""

import time
from datetime import date
from typing import Any

import msgspec
from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError, connection, transaction
from redis import RedisError

from accounts import logins, services
from accounts.credentials import Credentials
from accounts.models import App, Client
from backoffice.onboarding import open_account
from common import redis
from common.errors import ApiError, TokenError
from ledger.balances import OpeningHolding
from sandbox import bank, capital, population, staff, venue
from sandbox.demo.identity import Accounts, write_private

CLIENTS = 5
CASH_PAISE = 10_00_000_00
INFY = OpeningHolding("NSE", "INFY", quantity=100, cost_paise=1_40_000_00)
EXCHANGE_TIMEOUT_S = 60


class Command(BaseCommand):
    help = "Run by `demo`: migrates, loads the exchange's instruments, and gives the demo's clients working tokens."
    requires_system_checks = []

    def add_arguments(self, parser: Any) -> None:
        parser.add_argument("redirect_url")

    def handle(self, *args: Any, redirect_url: str, **options: Any) -> None:
        _check_servers()
        call_command("migrate", verbosity=0)
        _load_instruments()
        # The ledger has yet to learn the market's date, which at a weekend is behind the calendar's.
        with venue.market() as exchange:
            today = date.fromisoformat(exchange.status()["trading_date"])
        path = settings.DATA_DIR / "accounts.json"
        kept = msgspec.json.decode(path.read_bytes(), type=Accounts) if path.exists() else Accounts([], 0)
        known, members = kept.clients, kept.staff
        with transaction.atomic():
            if not Client.objects.exists():
                known = [_open(number, redirect_url, today) for number in range(1, CLIENTS + 1)]
                members = staff.create()
            elif not known or not App.objects.filter(api_key=known[0].api_key).exists():
                raise CommandError("The database at DATABASE_URL belongs to another demo folder; give it an empty one.")
            capital.pay_in(today)
            clients = [_renewed(client, redirect_url) for client in known]
            expires_at = min(logins.require(client.authorization).expires_s for client in clients)
            write_private(path, Accounts(clients, expires_at, members, staff.key()))


def _check_servers() -> None:
    try:
        connection.ensure_connection()
        redis.blocking_client().ping()
    except OperationalError as error:
        raise CommandError(f"Cannot reach Postgres at DATABASE_URL: {str(error).splitlines()[0]}") from None
    except RedisError as error:
        raise CommandError(f"Cannot reach Redis at REDIS_URL: {error}") from None


def _load_instruments() -> None:
    deadline = time.monotonic() + EXCHANGE_TIMEOUT_S
    while True:
        try:
            return venue.follow_listings()
        except ApiError as error:
            if time.monotonic() > deadline:
                raise CommandError(error.message) from None
            time.sleep(0.1)


def _open(number: int, redirect_url: str, today: date) -> Credentials:
    client_id, name = f"DM{number:04}", f"Demo Client {number}"
    credentials = open_account(
        client_id=client_id,
        name=name,
        cash_paise=CASH_PAISE,
        holdings=[INFY],
        redirect_url=redirect_url,
        email=f"{client_id.lower()}@clients.example",
        details=population.made_up_details(number),
        opened_on=today,
    )
    bank.open_account(client_id)
    return credentials


def _renewed(client: Credentials, redirect_url: str) -> Credentials:
    app = App.objects.get(api_key=client.api_key)
    if app.redirect_url.endswith(redirect_url.rpartition("/")[2]):  # still ours, though the port may have changed
        services.change_app(app, redirect_url=redirect_url)
    try:
        logins.require(client.authorization)
    except TokenError:
        return msgspec.structs.replace(client, access_token=services.mint_token(app=app))
    return client
