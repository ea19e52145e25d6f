import io

import pytest
from PIL import Image

from accounts import encrypted_mail
from accounts.models import Client, ResetToken, StaffLogEntry
from accounts.selectors import broker
from common.outbox.models import Message
from console.blocks import url
from console.pages.clients import EditClient
from console.pages.firm import EditFirm
from tests.console.pages.support import upload
from tests.console.support import do, step, submit

NEW = {
    "user_id": "nw1",
    "full_name": "New Client",
    "email": "new@clients.example",
    "pan": "demox0009x",
    "demat_account": "0000000000000009",
    "segments": ["NSE"],
    "brokerage_plan": "standard",
    "ifsc": "demo0000001",
    "bank_account": "000111222333",
}


def mails():
    return [(each["to"], each["subject"]) for each in Message.objects.order_by("id").values_list("payload", flat=True)]


def edited(**changes):
    present = EditClient.initial_values({"client": "NW1"})
    return {name: value for name, value in (present | changes).items() if value is not False}


def test_an_account_opens_once_approved_and_its_client_is_invited(asker, approver):
    action = do(asker, "open-account", **NEW)
    assert not Client.objects.filter(pk="NW1").exists()
    assert step(approver, action, "approve").state == "DONE"
    client = Client.objects.get(pk="NW1")
    assert (client.pan, client.segments, client.has_ddpi) == ("DEMOX0009X", ["NSE"], False)
    assert client.bank_accounts.get().number == "000111222333"
    assert mails() == [("new@clients.example", "Set up your login")]
    logged = str(list(StaffLogEntry.objects.values()))
    assert "DEMOX0009X" not in logged
    assert "000111222333" not in logged
    assert b"NW1 is taken" in submit(asker, "open-account", **NEW).content


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({"address": "2 Demo Street\r\nDemo City"}, "DONE"),
        ({"segments": []}, "DONE"),
        ({"segments": ["NSE", "NFO"]}, "PENDING"),
        ({"has_ddpi": "on"}, "PENDING"),
        ({"full_name": "Other Name"}, "PENDING"),
        ({"demat_account": "0000000000000010"}, "PENDING"),
    ],
)
def test_a_change_that_could_move_money_waits(approved, asker, changes, state):
    approved("open-account", **NEW)
    assert do(asker, "edit-client", **edited(**changes)).state == state


def test_a_new_address_ends_old_links_and_both_mailboxes_hear(approved):
    approved("open-account", **NEW)
    approved("edit-client", **edited(email="other@clients.example"))
    client = Client.objects.get(pk="NW1")
    assert (client.email, client.pan) == ("other@clients.example", "DEMOX0009X")
    assert not ResetToken.objects.exists()
    assert [to for to, _ in mails()[1:]] == ["new@clients.example", "other@clients.example"]
    approved("invite-client", client="NW1")
    assert mails()[-1] == ("other@clients.example", "Set up your login")


def test_a_bank_account_is_verified_by_two_and_stopped_by_one(approved, asker):
    account = {"client": "AB0001", "ifsc": "DEMO0000001", "number": "000999888777"}
    approved("bank-account", standing="verified", **account)
    assert Client.objects.get(pk="AB0001").bank_accounts.get().verified_at
    assert do(asker, "bank-account", standing="stopped", **account).state == "DONE"
    assert not Client.objects.get(pk="AB0001").bank_accounts.get().verified_at


def picture(kind, size=(1200, 300)):
    Image.new("RGB", size, "navy").save(content := io.BytesIO(), kind)
    return content.getvalue()


def test_the_firms_details_reach_pages_and_mail(approved, asker, client, mailoutbox):
    logo = upload("logo.jpg", picture("JPEG") + b"<script>")
    approved("edit-firm", **EditFirm.initial_values({}) | {"name": "Test <Broking> Ltd", "logo": logo})
    assert client.get("/broker").json()["data"]["name"] == "Test <Broking> Ltd"
    served = client.get("/broker/logo").content
    assert (Image.open(io.BytesIO(served)).format, Image.open(io.BytesIO(served)).size) == ("PNG", (600, 150))
    assert b"<script>" not in served
    assert b"Test &lt;Broking&gt; Ltd" in asker.get(url("rates")).content
    approved("open-account", **NEW)
    encrypted_mail.send(Message.objects.get())
    assert "Test <Broking> Ltd" in mailoutbox[0].body


def test_a_logo_must_be_a_whole_image(asker):
    for content in (b"<svg onload='alert(1)'/>", picture("PNG")[:200], picture("GIF")):
        refused = submit(asker, "edit-firm", **EditFirm.initial_values({}), logo=upload("logo.png", content))
        assert b"not a whole PNG or JPEG" in refused.content
    assert not broker().logo
