"""The route that asks for a withdrawal. It is a hot route, because the RMS blocks the money."""

from accounts.authentication import login_of
from common.db import aio
from common.http.hot import Request, Route
from funds import bank_accounts
from orders import services
from orders.api import forms, rms_requests
from orders.model.commands import Withdraw
from orders.model.records import withdrawal_reference


async def withdraw(request: Request) -> dict[str, str]:
    login, form = await login_of(request), forms.Form(request.form())
    amount_paise = forms.amount_paise(form)
    account = await aio.in_reading_thread(bank_accounts.verified, login.client_id, forms.bank_account(form))
    done = await services.submit(rms_requests.request_for(request, login, form, Withdraw(amount_paise, account.pk)))
    return {"reference": withdrawal_reference(login.client_id, done.order_id)}


ROUTES = [Route("POST", "/funds/withdraw", withdraw)]
