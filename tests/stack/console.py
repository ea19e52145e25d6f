"""Signing in to a running demo's console."""

from tests.stack.support import new_session, setting


def staff_session(stack, name):
    session = new_session()
    cookie = f"{setting(stack, 'KITE_NAMESPACE')}_csrf"
    session.get(stack.demo.console)
    form = {"name": name, "csrfmiddlewaretoken": session.cookies[cookie]}
    assert session.post(stack.demo.console, form, allow_redirects=False).status_code == 302
    session.headers["X-CSRFToken"] = session.cookies[cookie]
    return session


def signed_in(browser, stack, name):
    page = browser.new_context(base_url=stack.demo.web, viewport={"width": 1500, "height": 950}).new_page()
    page.goto(stack.demo.console)
    page.click(f"button[value='{name}']")
    page.wait_for_url("**/admin/")
    return page
