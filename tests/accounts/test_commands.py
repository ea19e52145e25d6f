import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from accounts import logins
from accounts.limits import KITE_LIMITS, OrderLimits, ReadLimits
from accounts.models import App, Client
from backoffice.management.commands.create_client import parse_rupees
from common.money import decimal_text, rupees_text
from ledger.balances import Balances, Holding
from ledger.selectors import balances_of
from marketdata.models import Instrument


@pytest.fixture
def run(db):
    Instrument.objects.create(exchange="NSE", symbol="M&M", token=519937, segment="NSE", tick=10, lot_size=1)
    Instrument.objects.create(exchange="NSE", symbol="NIFTY 50", token=256265, segment="INDICES", tick=0, lot_size=0)
    return lambda *arguments: json.loads(call_command(*arguments, stdout=StringIO()))


def login_of(printed):
    return logins.require(logins.header(printed["api_key"], printed["access_token"]))


def test_create_client_funds_an_account(run):
    holdings = "--holding", "NSE:M&M:100@1500", "--holding", "nse:m&m:1@0.05"
    printed = run("create_client", "dc1", "--name", "Demo Client 1", "--funds", "10,00,000.50", *holdings)
    assert login_of(printed).client_id == "DC1"
    assert Client.objects.get().user.check_password(printed["password"])
    assert balances_of(["DC1"]) == {"DC1": Balances(10_00_000_50, [Holding("NSE", "M&M", 519937, "", 101, 150_000_05)])}
    with pytest.raises(CommandError, match="DC1 is taken"):
        run("create_client", "DC1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["DC 1"], "`id`: "),
        ([""], "`id`: "),
        (["DC1", "--name", "a\udcff"], "`name`: "),
        (["DC1", "--email", "nobody"], "`email`: "),
        (["DC1", "--pan", "12345"], "`pan`: "),
        (["DC1", "--segments", "NSE,NYSE"], "`segments`: "),
        (["DC1", "--funds=-5"], "--funds must be rupees"),
        (["DC1", "--funds", "NaN"], "--funds must be rupees"),
        (["DC1", "--funds", "1.005"], "--funds must be rupees"),
        (["DC1", "--funds", "1500,50"], "--funds must be rupees"),
        (["DC1", "--holding", "INFY"], "--holding must be"),
        (["DC1", "--holding", "NSE:NOPE:1@1"], "no instrument NSE:NOPE"),
        (["DC1", "--holding", "NSE:NIFTY 50:1@1"], "not a security"),
        (["DC1", "--holding", "NSE:M&M:0@1"], "above zero"),
        (["DC1", "--holding", "NSE:M&M:999999999999@999999999"], "at most"),
        (["DC1", "--redirect-url", "javascript:alert(1)"], "`redirect_url`: "),
        (["DC1", "--postback-url", "ftp://127.0.0.1/"], "`postback_url`: "),
    ],
)
def test_bad_arguments_are_explained_and_create_nothing(run, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        run("create_client", *arguments)
    assert not Client.objects.exists()


def test_apps_are_added_changed_and_given_tokens(run):
    first = run("create_client", "DC1")
    assert login_of(run("mint_token", "dc1")).credential.api_key == first["api_key"]

    second = run("create_app", "DC1", "--postback-url", "http://127.0.0.1/hook")
    with pytest.raises(CommandError, match=f"{first['api_key']}, {second['api_key']}"):
        run("mint_token", "DC1")
    minted = run("mint_token", "DC1", "--api-key", second["api_key"])
    assert login_of(minted).wants_postbacks

    run("create_app", "DC1", "--api-key", second["api_key"], "--postback-url", "")
    assert not login_of(minted).wants_postbacks
    assert App.objects.count() == 2
    with pytest.raises(CommandError, match="no client 'DC9'"):
        run("mint_token", "DC9")


@given(st.integers(0, 10**14))
def test_rupees_read_back_exactly(paise):
    assert parse_rupees(decimal_text(paise, 100), "") == parse_rupees(rupees_text(paise), "") == paise


def test_the_broker_sets_an_apps_limits_and_a_fast_one_needs_an_algo_id(run):
    account = run("create_client", "DC1")
    change = "create_app", "DC1", "--api-key", account["api_key"]
    assert login_of(account).order_limits == OrderLimits(10, 20, 400, 5000)
    for arguments, cause in [(["--orders-per-second", "11"], "algo id"), (["--quotes-per-second", "0"], "quotes_per")]:
        with pytest.raises(CommandError, match=cause):
            run(*change, *arguments)
    run(*change, "--orders-per-second", "50", "--algo-id", "A1", "--tag-as-key")
    login = login_of(account)
    assert (login.order_limits.per_second, login.algo_id, login.tag_as_key) == (50, "A1", True)
    assert run("create_app", "DC1")["limits"] == KITE_LIMITS


def test_outside_the_sandbox_a_first_app_has_kites_limits(run, settings):
    settings.SANDBOX = False
    assert login_of(run("create_client", "DC1")).read_limits == ReadLimits(quotes=1, historical=3, others=10)
