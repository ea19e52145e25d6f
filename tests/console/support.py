"""Using the console as its staff do, through Django's test client."""

from uuid import uuid4

from django.test import Client, RequestFactory

from console.blocks import url
from console.control import sessions, staff
from console.models import Action


def hire(name, *roles, superuser=False):
    return staff.create(name=name, full_name=name, email=f"{name}@broker.example", roles=roles, is_superuser=superuser)


def sign_in(name, *roles, superuser=False):
    browser, request = Client(), RequestFactory().get("/")
    request.session = browser.session
    sessions.start(request, hire(name, *roles, superuser=superuser))
    request.session.save()
    [cookie] = browser.cookies
    browser.cookies[cookie] = request.session.session_key
    return browser


def submit(browser, operation, /, **fields):
    return browser.post(url(f"do-{operation}"), {"nonce": uuid4(), "reason": "a test"} | fields)


def action_of(response):
    assert response.status_code == 302, (response.context.get("form") or response.context["page"]).errors
    return Action.objects.get(id=response.url.split("/")[-2])


def step(browser, action, name, **fields):
    return action_of(browser.post(action.get_absolute_url(), {"step": name, **fields}))


def do(browser, operation, /, **fields):
    action = action_of(submit(browser, operation, **fields))
    return step(browser, action, "confirm") if action.state == "DRAFT" else action
