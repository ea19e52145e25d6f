from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier
from uuid import uuid4

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import IntegrityError, connection, transaction
from django.utils import timezone
from django.utils.datastructures import MultiValueDict

from accounts.models import App, StaffLogEntry, User
from accounts.services import create_client
from backoffice.onboarding import open_account
from common.errors import InputError, UnavailableError
from console.control import actions, uploads
from console.control.operations import OPERATIONS
from console.control.roles import AUDITOR, DEALER, FINANCE, RISK, SUPPORT
from console.models import Action, Staff
from orders import client, controls
from orders.client import OutcomeUnknownError
from orders.model.commands import Done
from orders.selectors import trading_date
from risk.selectors import profiles_of
from tests.console.support import action_of, do, hire, sign_in, step, submit

pytestmark = pytest.mark.django_db

USUAL, RAISED = 100_000_000, 200_000_000


@pytest.fixture
def asha():
    return sign_in("asha", RISK)


@pytest.fixture
def bala():
    return sign_in("bala", RISK)


def ask_to_raise(browser, **fields):
    return do(browser, "set-limit", limit="order_rupees", value=RAISED, **fields)


def limit():
    return controls.limits("", trading_date()).order_rupees


def refused(browser, action, name):
    return browser.post(action.get_absolute_url(), {"step": name}).status_code == 403


def test_lowering_is_done_at_once_and_logged_with_old_and_new(asha):
    action = do(asha, "set-limit", limit="order_rupees", value=5, reason="<b>why</b>")
    [entry] = action.entries.all()
    assert (limit(), entry.by, entry.address) == (5, "asha", "127.0.0.1")
    assert (entry.old, entry.new) == ({"Order rupees": USUAL}, {"Order rupees": 5})
    for path in ("/admin/log/", action.get_absolute_url()):
        assert "&lt;b&gt;why&lt;/b&gt;" in asha.get(path).text


def test_raising_waits_for_another_with_the_role_and_is_done_once(bala):
    boss = sign_in("boss", superuser=True)
    action = ask_to_raise(boss)
    others = [sign_in(role, role) for role in (SUPPORT, DEALER, FINANCE, AUDITOR)]
    assert all(refused(browser, action, "approve") for browser in [boss, *others])
    assert (step(boss, action, "confirm").state, limit()) == ("PENDING", USUAL)
    assert action.summary in bala.get("/admin/approvals/").text
    for _ in range(2):
        assert (step(bala, action, "approve").approver, limit()) == ("bala", RAISED)
    assert [entry.event for entry in action.entries.order_by("id")] == ["asked", "approved", "done"]


@pytest.mark.parametrize("ending", ["declined", "withdrawn", "expired", "stale", "suspended"])
def test_a_request_that_has_been_overtaken_cannot_be_approved(asha, bala, ending, monkeypatch):
    action, tomorrow = ask_to_raise(asha), timezone.now() + timedelta(hours=25)
    {
        "declined": lambda: step(bala, action, "decline"),
        "withdrawn": lambda: step(asha, action, "withdraw"),
        "expired": lambda: (
            monkeypatch.setattr(timezone, "now", lambda: tomorrow),
            actions.expire(),
            monkeypatch.undo(),
        ),
        "stale": lambda: do(bala, "set-limit", limit="order_rupees", value=7),
        "suspended": lambda: User.objects.filter(username="asha").update(is_active=False),
    }[ending]()
    assert step(bala, action, "approve").state == ("FAILED" if ending in ("stale", "suspended") else ending.upper())
    assert limit() != RAISED


def test_a_form_sent_twice_is_one_action_and_changed_is_another(asha):
    form = {"nonce": uuid4(), "limit": "order_rupees", "value": 5}
    first = action_of(submit(asha, "set-limit", **form))
    action_of(submit(asha, "set-limit", **form | {"value": 4}))
    assert (action_of(submit(asha, "set-limit", **form)), limit(), Action.objects.count()) == (first, 4, 2)


@pytest.mark.django_db(transaction=True)
def test_clicks_that_race_take_effect_once(asha, bala):
    def at_once(browser, click):
        barrier = Barrier(4)

        def run(copy):
            barrier.wait()
            try:
                return click(copy)
            finally:
                connection.close()

        with ThreadPoolExecutor(4) as threads:
            return set(
                threads.map(
                    run, [type(browser)(HTTP_COOKIE=browser.cookies.output(header="", attrs=[])) for _ in range(4)]
                )
            )

    nonce = uuid4()
    [action] = at_once(asha, lambda browser: ask_to_raise(browser, nonce=nonce))
    at_once(bala, lambda browser: step(browser, action, "approve"))
    assert [entry.event for entry in action.entries.order_by("id")] == ["asked", "approved", "done"]


def test_postgres_guards_the_log_and_the_request(asha):
    done, waiting = do(asha, "set-limit", limit="order_rupees", value=5), ask_to_raise(asha)
    request = Action.objects.filter(pk=waiting.pk)
    for tamper in (
        lambda: StaffLogEntry.objects.update(note=""),
        lambda: connection.cursor().execute("DELETE FROM console_entry"),
        lambda: connection.cursor().execute("DELETE FROM console_action"),
        lambda: Action.objects.filter(pk=done.pk).update(state="DRAFT"),
        lambda: request.update(new={}),
        lambda: request.update(state="DONE"),
        lambda: request.update(state="DONE", approved_by="asha"),
    ):
        with pytest.raises(IntegrityError), transaction.atomic():
            tamper()


def test_roles_need_a_second_person_once_there_is_one():
    boss = sign_in("boss", superuser=True)
    form = {"full_name": "Test Member", "email": "member@broker.example", "granted": ["risk"]}
    assert do(boss, "add-staff", username="first", **form).state == "DONE"
    do(boss, "suspend-staff", who="first")
    assert do(boss, "add-staff", username="puppet", **form | {"email": "other@broker.example"}).state == "PENDING"
    finance = sign_in("fin", FINANCE)
    assert refused(finance, do(boss, "set-roles", who="fin", granted=["superuser"]), "approve")
    hire("sam", SUPPORT)
    step(finance, do(boss, "set-roles", who="sam", granted=["dealer"]), "approve")
    assert Staff.objects.get(name="sam").roles == ["dealer"]
    assert submit(boss, "set-roles", who="boss", granted=["risk"]).status_code == 400


@pytest.mark.parametrize(
    ("name", "value", "state"),
    [
        ("fat_finger_percent", 10, "DONE"),
        ("square_off_percent", 1, "PENDING"),
        ("cash_cut_off_minutes", 300, "PENDING"),
        ("peak_snapshots", 0, "PENDING"),
        ("broker_collateral_rupees", 10**9, "DONE"),
    ],
)
def test_which_changes_need_approval(asha, name, value, state):
    assert do(asha, "set-limit", limit=name, value=value).state == state


def test_a_block_is_immediate_lifting_it_is_not_and_a_halt_holds_for_the_reopened(asha, bala):
    open_account(client_id="AB1", name="Test Client", cash_paise=0, with_password=False)

    def shut():
        return profiles_of(["AB1"], trading_date())["AB1"].segments

    do(asha, "block-client", client="ab1", exchange="NSE", access="banned")
    lifting = do(asha, "block-client", client="AB1", access="open")
    assert (lifting.state, shut()) == ("PENDING", {"NSE": "banned"})
    assert "AB1" in asha.get("/admin/blocks/").text
    step(bala, lifting, "approve")
    assert not shut()
    do(asha, "halt", exchange="MCX", access="close-only")
    assert shut() == {"MCX": "close-only"}


def test_removing_a_clients_lower_limit_needs_a_second_person(asha, bala):
    create_client(client_id="AB0009", name="Test Client", password=None)
    terms = {"client": "AB0009", "limit": "order_rupees"}
    do(asha, "set-limit", value=5, **terms)
    action = do(asha, "remove-limit", **terms)
    assert controls.limits("AB0009", trading_date()).order_rupees == 5
    step(bala, action, "approve")
    assert controls.limits("AB0009", trading_date()).order_rupees == USUAL
    assert "Removed" in asha.get("/admin/limits/").text


def test_an_apps_limits(asha, bala):
    key = open_account(client_id="AB1", name="Test Client", cash_paise=0, with_password=False).api_key
    form = asha.get(f"/admin/do/set-app-limits/?app={key}").context["form"].initial
    assert "needs a registered algo id" in submit(asha, "set-app-limits", **form | {"orders_per_second": 50}).text
    assert do(asha, "set-app-limits", **form | {"orders_per_day": 9}).state == "DONE"
    step(bala, do(asha, "set-app-limits", **form | {"orders_per_second": 50, "algo_id": "X1"}), "approve")
    assert App.objects.values_list("orders_per_second", "algo_id").get() == (50, "X1")


def test_the_degradation_level_is_pinned_and_freed(asha):
    assert do(asha, "pin-degradation", level="NORMAL").old == {"Level": "AUTO"}
    assert controls.pinned_level() == 0
    assert do(asha, "pin-degradation", level="AUTO").old == {"Level": "NORMAL"}
    assert controls.pinned_level() is None


@pytest.mark.parametrize("junk", ["\0", "9" * 30, "NaN", "9999-12-31 23:59:59"])
def test_junk_in_any_form_is_never_a_server_error(junk):
    boss = sign_in("boss", superuser=True)
    boss.get("/admin/")
    for name, kind in OPERATIONS.items():
        fields = dict.fromkeys(kind.base_fields, junk)
        assert submit(boss, name, **fields).status_code in (302, 400), name
        assert boss.get(f"/admin/do/{name}/", fields).status_code in (200, 400, 404), name


def test_an_order_whose_outcome_is_unknown_is_sent_again_under_the_same_key(monkeypatch):
    open_account(client_id="AB1", name="Test Client", cash_paise=0, with_password=False)
    dealer, keys = sign_in("dev", DEALER), []
    answers = iter([OutcomeUnknownError(""), UnavailableError("RMS_UNAVAILABLE", "Away."), Done(7)])

    async def ask(request):
        keys.append(request.key)
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    monkeypatch.setattr(client, "ask", ask)
    form = {"client": "AB1", "exchange": "NSE", "tradingsymbol": "INFY", "transaction_type": "BUY", "quantity": 1}
    form |= {"product": "CNC", "order_type": "MARKET", "validity": "DAY", "variety": "regular"}
    assert submit(dealer, "place-order", **form, price=1500).status_code == 400
    action = do(dealer, "place-order", **form)
    states = [step(dealer, action, name).state for name in ("confirm", "resume", "resume", "resume")]
    assert (states, keys) == (["RUNNING", "RUNNING", "DONE", "DONE"], [action.key] * 3)
    assert "Order 7 is placed" in dealer.get(action.get_absolute_url()).text


def test_an_upload_that_changes_while_it_waits_is_refused(settings, tmp_path):
    settings.STORAGES = settings.STORAGES | {
        "default": settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path}}
    }
    kept = uploads.keep(uuid4(), MultiValueDict({"file": [SimpleUploadedFile("a.csv", b"1")]}))
    with uploads.reopened(kept) as files:
        assert (files["file"].name, files["file"].read()) == ("a.csv", b"1")
    (tmp_path / kept[0]["place"]).write_bytes(b"2")
    with pytest.raises(InputError, match="no longer as it was uploaded"), uploads.reopened(kept):
        pass
