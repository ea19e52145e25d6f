"""Opening an account that can trade at once."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from django.db import transaction

from accounts.credentials import Credentials
from accounts.services import DEFAULT_REDIRECT_URL, ClientDetails, create_app, create_client, mint_token
from ledger.balances import OpeningHolding
from ledger.models import STANDARD_PLAN, BrokerageRate
from ledger.services import post_opening_balances
from marketdata import venue
from marketdata.watchlists.services import give_starter


@transaction.atomic
def open_account(
    *,
    client_id: str,
    name: str,
    cash_paise: int,
    holdings: Sequence[OpeningHolding] = (),
    redirect_url: str = DEFAULT_REDIRECT_URL,
    postback_url: str = "",
    email: str = "",
    details: ClientDetails | None = None,
    limits: Mapping[str, Any] | None = None,
    with_password: bool = True,
    opened_on: date | None = None,
) -> Credentials:
    """Creates a client with its opening balances, a watchlist, an app and a token, in one transaction.

    Hashing a password is nearly all of the cost. An account without one works only through its token.
    """
    password = secrets.token_hex(10) if with_password else None
    client, totp_secret = create_client(client_id=client_id, name=name, email=email, password=password, details=details)
    app = create_app(client=client, redirect_url=redirect_url, postback_url=postback_url, **(limits or {}))
    post_opening_balances(client_id=client_id, cash_paise=cash_paise, holdings=holdings, dated=opened_on)
    transaction.on_commit(lambda: venue.current().lodge_holdings([client_id]), robust=True)
    give_starter(client_id)
    return Credentials(client_id, password or "", totp_secret, app.api_key, app.api_secret, mint_token(app=app))


def plans(day: date) -> list[str]:
    """The brokerage plans that have rates by that day, the standard one first."""
    others = BrokerageRate.objects.filter(since__lte=day).exclude(plan=STANDARD_PLAN)
    return [STANDARD_PLAN, *others.order_by("plan").distinct("plan").values_list("plan", flat=True)]
