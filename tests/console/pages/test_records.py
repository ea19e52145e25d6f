"""What the staff read of days gone by."""

import hashlib
import io
from datetime import timedelta

from django.core.files.storage import default_storage

from accounts.models import Client, StaffLogEntry
from backoffice.archive import retention, sealing
from benchmarks.eod import samples
from common.clock import midnight_us, to_datetime
from console.blocks import url
from console.control.roles import DEALER, SUPPORT
from ops import affected
from orders.models import Order, Partition
from risk.models import Carry
from settlement.documents.models import NoteDocument
from tests.backoffice.archive.test_archive import FIRST, MONDAY, MUCH_LATER, TUESDAY, event, filled, folder  # noqa: F401
from tests.console.support import sign_in


def test_a_contract_note_is_downloaded_as_it_was_signed_and_the_log_says_by_whom(asker):
    note = samples.store(Client.objects.get(id="AB0001"), samples.figures(1, 1))
    address = url("contract-note", note.pk)
    assert asker.get(address).status_code == 404
    name = default_storage.save("note.pdf", io.BytesIO(b"%PDF"))
    NoteDocument.objects.create(note=note, name=name, sha256=hashlib.sha256(b"%PDF").hexdigest())
    assert address in asker.get(url("contract-notes", q="ab0001")).text
    assert (asker.get(address).content, sign_in("dev", DEALER).get(address).status_code) == (b"%PDF", 403)
    assert StaffLogEntry.objects.values_list("by", "subject").get(event="downloaded") == ("asker", "AB0001")
    default_storage.delete(name)
    assert asker.get(address).status_code == 503


def test_a_story_reads_the_same_from_the_archive_alone(folder):  # noqa: F811
    def read():
        return support.get(url("order", FIRST), headers={"X-Refresh": "1"})

    support = sign_in("sam", SUPPORT)
    filled(FIRST, message="<b>Done</b>")
    told = read().text
    assert ("&lt;b&gt;Done" in told, "35=D" in told) == (True, True)
    sealing.seal(MONDAY)
    retention.drop_old(MUCH_LATER)
    assert (Order.objects.exists(), read().text) == (False, told)
    (path,) = folder.glob("*.gz")
    path.chmod(0o600)
    path.write_bytes(b"x" + path.read_bytes()[1:])
    assert "has been altered" in read().text


def test_an_incident_affects_those_with_last_nights_order_or_a_carried_position():
    Partition.objects.update_or_create({"trading_date": TUESDAY, "open_since": MONDAY}, number=0)
    event(FIRST, 1, "OPEN", TUESDAY)
    event(FIRST + 1, 1, "COMPLETE", filled_quantity=10)
    Order.objects.filter(pk=FIRST + 1).update(client_id="DONE1")
    Carry.objects.bulk_create([Carry("HELD1", is_live=True), Carry("IDLE1")])
    start = to_datetime(midnight_us(TUESDAY)) + timedelta(hours=10)
    assert affected.clients(start, start + timedelta(minutes=5)) == ["AB0001", "HELD1"]
