# ruff: noqa: PLC0415 - these imports need Django set up
import pytest


@pytest.fixture
def account(db, settings):
    from backoffice.onboarding import open_account

    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return open_account(
        client_id="DC1",
        name="Demo Client 1",
        email="dc1@clients.example",
        cash_paise=0,
        redirect_url="http://127.0.0.1/back?a=1",
    )


@pytest.fixture
def terminal(account):
    from tests.accounts.support import Terminal

    return Terminal.of(account)


@pytest.fixture
def program(account):
    from tests.accounts.support import Program

    return Program(account)
