"""Real replies against our own OpenAPI document, and against Kite's samples."""

import json
import re
from collections import defaultdict

import pytest

from tests.common.outbox.receiver import receiving
from tests.conformance import tour
from tests.stack.support import reset_market

# Each needs a link from an e-mail, a secret, a file or a day's end, or answers with a redirect.
NOT_TOURED = {
    "GET /",
    "GET /app/",
    "GET /broker/logo",
    "GET /contract-notes/{note_id}.pdf",
    "POST /auth/password/reset/check",
    "POST /auth/password/reset/confirm",
    "POST /connect/login",
    "POST /connect/portfolio/authorise/holdings/{api_key}/{request_id}",
    "POST /demo/catch-up",
    "POST /demo/reset",
    "POST /funds/webhook",
}
# The samples write a round price as an integer too, so the names say which numbers must stay integers.
COUNTS = re.compile(
    r"(quantity|token|\bid|_id|volume|_ttl|count|\borders|legs?|multiplier|weight|candles\[\]\[[56]\])$"
)
# Null here, as at Kite for many a row: no dealer's terminal, and no authorisation.
ONLY_NULL = {"terminal_id", "authorised_date"}


@pytest.fixture(scope="module")
def toured(stack, new_trader):
    ask = tour.Tour(new_trader(), reset_market(stack))
    with receiving() as receiver:
        tour.terminal(ask, new_trader(), receiver)
    tour.website(ask, new_trader().credentials)
    for stage in (tour.sessions, tour.orders, tour.portfolio, tour.market_data, tour.triggers, tour.exits):
        stage(ask)
    tour.next_day(ask, new_trader())
    return ask


def test_every_route_answers_as_the_document_says(toured):
    assert toured.faults == []
    assert toured.operations.keys() - toured.visited == NOT_TOURED


def types_in(value, path, found):
    found[path].add(type(value))
    if isinstance(value, dict):
        for name, each in value.items():
            types_in(each, f"{path}.{name}", found)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            types_in(each, f"{path}[{index if path.endswith('candles[]') else ''}]", found)
    return found


def differences(replies, sample):
    ours, theirs = types_in(replies, "", defaultdict(set)), types_in([sample], "", defaultdict(set))
    for path, kinds in theirs.items():
        wanted, given = kinds - {type(None)}, ours[path] - {type(None)}
        if wanted & {int, float}:
            wanted = {int} if wanted == {int} and COUNTS.search(path) else {int, float}
        if not ours[path]:
            yield f"{path} is missing"
        elif wanted and (given - wanted or not (given or path.rpartition(".")[2] in ONLY_NULL)):
            yield f"{path} is {ours[path]}"


@pytest.mark.parametrize(
    ("ours", "count"),
    [
        ({"quantity": 2, "price": 1.5, "tags": ["b"], "more": 1}, 0),
        ({"quantity": 2.0, "price": "1.5", "tags": [1]}, 3),
        ({"price": None, "tags": []}, 3),
    ],
)
def test_the_comparison_sees_a_wrong_type_and_a_missing_key(ours, count):
    assert len(list(differences([ours], {"quantity": 1, "price": 1, "tags": ["a"]}))) == count


def test_replies_have_the_keys_and_types_of_every_sample(toured, shared):
    # The ticker's samples are packets, which tests/streaming/test_packets.py compares byte for byte.
    files = [each for each in shared("reference/kite-samples").iterdir() if not each.name.startswith(("ticker", "SOU"))]
    assert {file.stem for file in files} == toured.samples.keys()
    found = []
    for file in files:
        replies = toured.samples[file.stem]
        if file.suffix == ".csv":
            assert replies[0]["data"].splitlines()[0] == file.read_text().splitlines()[0]
        else:
            found += [f"{file.stem}{each}" for each in differences(replies, json.loads(file.read_text()))]
    assert found == []
