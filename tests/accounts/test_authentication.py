import asyncio
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from accounts import authentication, login_cache, logins, services
from accounts.authentication import login_of, on_revoked
from accounts.models import AccessToken, App, User
from backoffice.onboarding import open_account
from common.db import aio
from common.db.aio import in_thread
from common.errors import TokenError
from tests.accounts.support import hot_request


def new_account(number):
    return open_account(client_id=f"DC{number}", name=f"Demo Client {number}", cash_paise=0, with_password=False)


@pytest.fixture
def account(transactional_db):
    return new_account(1)


@pytest.fixture
def lookups(monkeypatch):
    """The size of each batch that went to Postgres."""
    sizes, find = [], logins.find
    monkeypatch.setattr(logins, "find", lambda credentials: sizes.append(len(credentials)) or find(credentials))
    return sizes


def authenticate(header):
    return login_of(hot_request("POST", "/orders/regular", Authorization=header))


def authenticate_token(api_key, access_token):
    return authenticate(logins.header(api_key, access_token))


def log_in(account):
    return authenticate_token(account.api_key, account.access_token)


def revoke(account):
    return in_thread(services.revoke_token, api_key=account.api_key, access_token=account.access_token)


def revocation_of(login):
    event = asyncio.Event()
    on_revoked(login, event.set)
    return event


async def wait(event):
    await asyncio.wait_for(event.wait(), 30)


async def keep_trying(account, until=lambda login: False):
    async with asyncio.timeout(30):
        while not until(await log_in(account)):
            await asyncio.sleep(0.02)


async def test_a_known_token_is_answered_from_memory(account, lookups, monkeypatch):
    monkeypatch.setattr(login_cache, "TRUST_S", 60)
    login = await authenticate(f"token {account.api_key}:{account.access_token}")
    assert (login.client_id, login.wants_postbacks) == ("DC1", False)
    await asyncio.sleep(login_cache.POLL_S * 2)
    assert await log_in(account) is login
    assert lookups == [1]


async def test_a_token_works_only_with_its_own_key(account):
    other = await in_thread(new_account, 2)
    attempts = log_in(account), authenticate_token(other.api_key, account.access_token)
    login, error = await asyncio.gather(*attempts, return_exceptions=True)
    assert login.client_id == "DC1"
    assert error.message == "Incorrect `api_key` or `access_token`."


@pytest.mark.parametrize("header", ["", "token", "token a", "Bearer a:b", "token a:\0", "token é:b", "token a:b\n"])
async def test_a_malformed_header_costs_no_query(header, lookups):
    with pytest.raises(TokenError):
        await authenticate(header)
    assert lookups == []


async def test_a_burst_is_batched_and_junk_leaves_nothing_behind(account, lookups):
    attempts = [authenticate_token(account.api_key, f"junk{number}") for number in range(2500)]
    assert {type(result) for result in await asyncio.gather(*attempts, return_exceptions=True)} == {TokenError}
    assert lookups == [1000, 1000, 500]
    async with asyncio.timeout(30):
        while asyncio.get_running_loop() in authentication._caches:
            await asyncio.sleep(0.02)


async def test_the_oldest_client_is_forgotten_at_the_limit(account, lookups, monkeypatch):
    monkeypatch.setattr(login_cache, "MAX_LOGINS", 1)
    for each in (account, await in_thread(new_account, 2), account):
        assert (await log_in(each)).client_id == each.user_id
    assert lookups == [1, 1, 1]


async def test_revoking_ends_that_token_alone(account):
    second = await in_thread(lambda: services.mint_token(app=App.objects.get()))
    login = await log_in(account)
    on_revoked(login, lambda: 1 / 0)
    unregistered = []
    on_revoked(login, lambda: unregistered.append(True))()
    spared, ended = revocation_of(await authenticate_token(account.api_key, second)), revocation_of(login)
    await revoke(account)
    await wait(ended)
    with pytest.raises(TokenError):
        await log_in(account)
    assert await authenticate_token(account.api_key, second)
    assert not spared.is_set()
    assert not unregistered


async def test_a_token_revoked_before_it_is_watched_is_reported(account):
    login = await log_in(account)
    await log_in(await in_thread(new_account, 2))
    await revoke(account)
    with pytest.raises(TokenError):
        await keep_trying(account)
    await wait(revocation_of(login))


async def test_a_revocation_that_commits_after_a_later_one_is_seen(account):
    other = await in_thread(new_account, 2)
    first, second = revocation_of(await log_in(account)), revocation_of(await log_in(other))
    async with await aio.connect("test") as slow, slow.transaction():
        await slow.execute("DELETE FROM accounts_accesstoken WHERE client_id = 'DC1'")
        await revoke(other)
        await wait(second)
        assert not first.is_set()
    await wait(first)


async def test_deactivating_a_client_ends_its_logins(account):
    ended = revocation_of(await log_in(account))
    await asyncio.sleep(login_cache.POLL_S * 2)
    await in_thread(User.objects.update, is_active=False)
    await wait(ended)


async def test_a_token_expires_in_memory_too(account):
    await log_in(account)
    await in_thread(AccessToken.objects.update, expires_at=timezone.now() + timedelta(hours=1))
    await keep_trying(account, until=lambda login: login.expires_s < timezone.now().timestamp() + 3600)
    login = await log_in(account)
    ended = revocation_of(login)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(login_cache.time, "time", lambda: login.expires_s)
        await wait(ended)


async def test_a_new_postback_url_is_noticed(account):
    assert not (await log_in(account)).wants_postbacks
    await in_thread(lambda: services.change_app(App.objects.get(), postback_url="http://127.0.0.1/hook"))
    await keep_trying(account, until=lambda login: login.wants_postbacks)


async def test_memory_is_not_trusted_while_postgres_is_away(account):
    def unreachable(snapshot):
        raise OperationalError

    ended = revocation_of(await log_in(account))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logins, "changes_since", unreachable)
        with pytest.raises(OperationalError):
            await keep_trying(account)
        await revoke(account)
    await wait(ended)
    with pytest.raises(TokenError):
        await log_in(account)
