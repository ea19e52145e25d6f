import json
import re
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.stack.support import database, exchange_of, setting, shell
from tests.support import eventually

PROMETHEUS = Path(__file__).parents[2] / "deploy" / "prometheus"
SPLIT = """
from orders.selectors import trading_date
from risk.models import CorporateAction
CorporateAction.objects.create(since=trading_date(), exchange="NSE", symbol="UNTRADED", kind="split", new_shares=5)
"""


def ports(stack):
    return dict(each.split("=") for each in setting(stack, "KITE_PROCESSES").split(","))


def metrics(address):
    families = text_string_to_metric_families(requests.get(f"http://{address}/metrics", timeout=10).text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_every_process_has_metrics_and_health_on_a_private_port(stack):
    for name, address in ports(stack).items():
        assert metrics(address)["process_resident_memory_bytes",] > 0, name
        for route in ("live", "ready"):
            assert requests.get(f"http://{address}/health/{route}", timeout=10).status_code == 200, name
    assert requests.get(f"{stack.demo.api}/health/ready", timeout=10).json()["data"] is True
    assert requests.get(f"{stack.demo.api}/metrics", timeout=10).status_code == 404


def test_orders_reach_the_metrics_and_the_board(stack, trader):
    rms = ports(stack)["rms"]
    before = metrics(rms)
    trader.rest()
    trader.wait(trader.place(quantity=1000), "REJECTED")
    after = metrics(rms)
    grown = {name: value - before.get(name, 0) for name, value in after.items()}
    assert grown["kite_orders_total",] == 2
    assert grown["kite_acknowledgement_seconds_count",] == 1
    assert grown["kite_rejections_total", "INSUFFICIENT_FUNDS"] == 1

    with database(stack) as connection:
        query = "SELECT reading FROM board_second WHERE reading->'rejections' ? 'INSUFFICIENT_FUNDS' ORDER BY at DESC"
        (reading,) = eventually(lambda: connection.execute(query).fetchone())
    assert reading["is_open"]
    assert reading["processes"]["rms"] == "owner"
    assert [owner["partitions"] for owner in reading["owners"]] == [list(range(16))]


def test_a_silent_feed_shows_as_close_only_until_it_ends(stack):
    watch, market = ports(stack)["watch"], exchange_of(stack)

    def holding():
        return {name[1] for name, value in metrics(watch).items() if name[0] == "kite_close_only" and value}

    eventually(lambda: ("kite_close_only", "PRICES_STALE") in metrics(watch) and not holding())
    market.fault("frozen_feed")
    try:
        assert eventually(holding) == {"PRICES_STALE"}
    finally:
        market.clear_faults()
    eventually(lambda: not holding())


def test_an_unbooked_ex_date_reaches_the_board_with_nobody_trading(stack):
    shell(stack, SPLIT)
    with database(stack) as connection:
        query = "SELECT reading->'conditions' FROM board_second ORDER BY at DESC"
        try:
            (conditions,) = eventually(lambda: (row := connection.execute(query).fetchone())[0] and row)
        finally:
            connection.execute("DELETE FROM risk_corporateaction WHERE symbol = 'UNTRADED'")
        assert "UNTRADED has a split of 1 into 5" in conditions["CORPORATE_ACTION_PENDING"]
        eventually(lambda: not connection.execute(query).fetchone()[0])


def test_every_line_of_a_brokers_log_is_json(stack):
    lines = [line for name in ports(stack) for line in (stack.folder / "logs" / f"{name}.log").read_text().splitlines()]
    assert {"rms", "gateway"} <= {json.loads(line)["process"] for line in lines}


def test_each_alert_names_a_metric_that_exists(stack):
    requests.get(f"{stack.demo.api}/no-such-route", timeout=10)
    wanted = set(re.findall(r"kite_\w+", (PROMETHEUS / "alerts.yml").read_text()))
    eventually(lambda: wanted <= {name for address in ports(stack).values() for name, *_ in metrics(address)})
