"""The official Python and JavaScript clients, unmodified, given only our three URLs."""

import json
import os
import subprocess
import tempfile

import msgspec

from dashboard import bundle
from tests.common.outbox.receiver import receiving
from tests.conformance.support import open_auction, request_token
from tests.stack.support import OFFICIAL, succeed
from tests.support import eventually


def run(command, stack, account, market, **favours):
    """Does what the program asks for, and returns what it says as it finishes."""
    demo, finished = stack.demo, []

    def log_in(url):
        assert url.startswith(f"{demo.web}/")
        return request_token(url, account)

    favours |= {"log_in": log_in, "finish": finished.append}
    settings = msgspec.structs.asdict(account) | {"web": demo.web, "api": demo.api, "ticker": demo.ticker}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {"PATH": bundle.path_with_node() if command[0] == "node" else os.environ["PATH"], "TZ": "UTC"}
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen([*command, json.dumps(settings)], stderr=errors, env=environment, **pipes) as program:
            for name, *arguments in map(json.loads, program.stdout):
                answer = (favours.get(name) or getattr(market, name))(*arguments)
                print(json.dumps(answer), file=program.stdin, flush=True)
        errors.seek(0)
        assert program.returncode == 0, errors.read()
    return finished[0]


def test_every_method_of_the_python_client(official_python, stack, market, trader, new_trader):
    command, seller = [official_python, OFFICIAL / "every_method.py"], new_trader()
    report = run(command, stack, trader.credentials, market, open_auction=lambda: open_auction(market, seller))
    assert report["uncalled"] == []
    assert report["methods"] > 40


def test_the_javascript_clients_main_flows_and_ticker(stack, market, trader):
    bundle.install(OFFICIAL / "js")
    account = trader.credentials
    with receiving() as receiver:

        def postback():
            return json.loads(eventually(lambda: receiver.received)[0][1])

        succeed(stack, "create_app", account.user_id, "--api-key", account.api_key, "--postback-url", receiver.url)
        report = run(["node", OFFICIAL / "js" / "trade.js"], stack, account, market, postback=postback)
    assert report == {"connections": 1}
