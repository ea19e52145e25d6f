import json
import logging
import sys

import pytest

from common.monitoring.logs import Json

SECRET = "s3cr3tvalue"


def line(message, *arguments, exc_info=None):
    record = logging.LogRecord("kite", logging.ERROR, "", 0, message, arguments, exc_info)
    text = Json(["the-secret-key", ""], "rms").format(record)
    assert "\n" not in text
    return json.loads(text)


@pytest.mark.parametrize(
    "written",
    [
        "Authorization: token abc123:{}",
        "GET /?api_key=k&access_token={}&since=1",
        "{{'password': '{}', 'user_id': 'AB1'}}",
        '{{"api_secret":"{}"}}',
        "Credentials(totp_secret='{}')",
        "Cookie: kite_session={}; theme=dark",
        "8=FIX.4.4\x0135=A\x01554={}\x0110=1",
        "{{35: 'A', 554: '{}'}}",
        "postgresql://kite:{}@db/kite",
        "redis://:{}@cache",
    ],
)
def test_whatever_is_written_as_a_secret_is_hidden(written):
    message = line(written.format(SECRET))["message"]
    assert SECRET not in message
    assert "[hidden]" in message


def test_the_deployments_own_secrets_are_hidden_in_a_traceback_too():
    try:
        raise ValueError("bad\nkey the-secret-key for order 2701040300000017")
    except ValueError:
        logged = line("Failed \ud800", exc_info=sys.exc_info())
    assert "the-secret-key" not in str(logged)
    assert logged["order_id"] == "2701040300000017"


def test_an_order_id_is_a_field_and_other_numbers_are_left_alone():
    logged = line("Report(token=408065, at_us=1801011212000000, order_id=%d)", 2701041500000001)
    assert logged["order_id"] == "2701041500000001"
    assert "token=408065" in logged["message"]
    assert (logged["process"], logged["level"]) == ("rms", "ERROR")
    assert "order_id" not in line("at 1801011212000000")
