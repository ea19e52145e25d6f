"""Answers a program's login, whatever key, password, TOTP or request token it gives. None of them is passed on."""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web

from accounts.credentials import Credentials
from accounts.login_page import redirect_url
from accounts.logins import ENCTOKEN
from common.clock import timestamp_text
from common.http import envelope
from sandbox.web_login import Challenge, session_of

# Programs cut these out of URLs with patterns that expect letters and digits.
REQUEST_ID = REQUEST_TOKEN = SESSION_ID = "AnyValueWorksInATestRun000000000"
LANDING_PATH = "/logged-in"
_PAGE = """<!doctype html><title>Log in</title>
<form method="post"><p>This is a test run, which needs no password.</p><button>Log in</button></form>"""


def success(data: Any) -> web.Response:
    return web.Response(body=envelope.success(data), content_type=envelope.JSON)


class LoginRoutes:
    def __init__(
        self,
        account: Callable[[], Credentials],
        profile: Callable[[], Awaitable[dict[str, Any]]],
        now_us: Callable[[], int],
        redirect_url: str,
    ) -> None:
        self._account, self._profile, self._now_us = account, profile, now_us
        self._redirect_url = redirect_url
        # Not a cookie, because a program reaches the relay under several names.
        self._has_given_code = False

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/login", self._password),
            web.post("/api/twofa", self._code),
            web.get("/api/connect/session", self._website_session),
            web.get("/connect/login", self._page),
            web.post("/connect/login", self._finish),
            web.get("/connect/finish", self._finish),
            web.get(LANDING_PATH, self._landing),
            web.post("/session/token", self._session),
            web.post("/session/refresh_token", self._session),
            web.delete("/session/token", self._log_out),
        ]

    async def _password(self, request: web.Request) -> web.Response:
        return success(Challenge(self._account().user_id, REQUEST_ID))

    async def _code(self, request: web.Request) -> web.Response:
        self._has_given_code, account = True, self._account()
        session, cookies = session_of(account.user_id, account.access_token)
        response = success(session)
        for name, value in cookies.items():
            response.set_cookie(name, value)
        return response

    async def _website_session(self, request: web.Request) -> web.Response:
        return success({"sess_id": SESSION_ID})

    async def _page(self, request: web.Request) -> web.Response:
        if self._has_given_code or ENCTOKEN in request.cookies:
            return await self._finish(request)
        if "sess_id" not in request.query:
            # As at Kite. Programs read the id from the address, and some the cookie from the reply.
            redirect = web.HTTPFound(request.rel_url.update_query(sess_id=SESSION_ID))
            redirect.set_cookie("kf_session", SESSION_ID)
            raise redirect
        return web.Response(text=_PAGE, content_type="text/html")

    async def _finish(self, request: web.Request) -> web.Response:
        passed_back = parse_qsl(request.query.get("redirect_params", ""), keep_blank_values=True)
        landing = self._redirect_url or str(request.url.with_path(LANDING_PATH))
        raise web.HTTPFound(redirect_url(landing, passed_back, REQUEST_TOKEN))

    async def _landing(self, request: web.Request) -> web.Response:
        return web.Response(text=f"Logged in. Pass this, or anything else, to generate_session:\n\n{REQUEST_TOKEN}\n")

    async def _session(self, request: web.Request) -> web.Response:
        self._has_given_code, account = False, self._account()
        tokens = {"api_key": account.api_key, "access_token": account.access_token, ENCTOKEN: account.access_token}
        blanks = dict.fromkeys(("refresh_token", "public_token", "silo", "avatar_url"), "")
        return success(await self._profile() | tokens | blanks | {"login_time": timestamp_text(self._now_us())})

    async def _log_out(self, request: web.Request) -> web.Response:
        return success(True)
