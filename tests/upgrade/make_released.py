"""Trades for a day and a half on an old checkout, and packs what it stored: `python make_released.py CHECKOUT OUTPUT`.

`8b2e409.tar.xz` was made so, and is never made again: it stands for the data of whoever runs that version. Its keys and
passwords guard nothing. This script imports the old checkout's code, so it does not follow later changes.

| Path | Holds |
| `backup/` | What `deploy/backup.sh` wrote: the database, the documents, the archive and the inbox |
| `demo/` | The rest of the demo's folder: its keys, the exchange's journal and the bank's statements |
| `answers.json` | What the old version said to each client, and of each order |
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from hashlib import sha256
from pathlib import Path

CHECKOUT, OUTPUT = (Path(each).resolve() for each in sys.argv[1:])
os.chdir(CHECKOUT)
sys.path.insert(0, str(CHECKOUT))

from sandbox.demo import servers  # noqa: E402
from sandbox.demo.background import started  # noqa: E402
from sandbox.demo.market import DemoMarket  # noqa: E402
from tests.stack.support import Trader, succeed  # noqa: E402
from tests.support import eventually  # noqa: E402

FIRST_DAY, EX_DATE = "2027-01-04", "2027-01-06"
FUTURE, CALL, PUT = "NFO:NIFTY27JANFUT", "NFO:NIFTY27JAN25000CE", "NFO:NIFTY27JAN24800PE"
INFY = {"exchange": "NSE", "tradingsymbol": "INFY"}
ALERT = {"name": "Watch", "type": "simple", "lhs_exchange": "NSE", "lhs_tradingsymbol": "INFY", "operator": ">="}
ALERT |= {"lhs_attribute": "LastTradedPrice", "rhs_type": "constant", "rhs_constant": 1550}
PERIOD = f"from={FIRST_DAY}&to={EX_DATE}"
READ = f"""
    /orders /trades /history/orders?{PERIOD} /history/trades?{PERIOD} /portfolio/positions /portfolio/holdings
    /user/margins/equity /user/profile /funds/statement /funds/withdrawals /funds/bank-accounts /gtt/triggers /alerts
    /baskets /watchlists /contract-notes?{PERIOD} /reports/tradebook?{PERIOD} /reports/ledger?{PERIOD}
    /reports/pnl?{PERIOD} /reports/margins?{PERIOD}
""".split()


def gtt_form(*values, **order):
    leg = INFY | {"transaction_type": "BUY", "quantity": 1, "order_type": "LIMIT", "product": "CNC"} | order
    condition = json.dumps(INFY | {"trigger_values": values, "last_price": 1500})
    kind = "single" if len(values) == 1 else "two-leg"
    return {"type": kind, "condition": condition, "orders": json.dumps([leg] * len(values))}


def trade(trader, market, quantity, name, product, above=0):
    exchange, symbol = name.split(":")
    price = round(trader.get("/quote/ltp", i=name)[name]["last_price"] + above, 2)
    market.fill(
        trader.rest("BUY" if quantity > 0 else "SELL", abs(quantity), price, symbol, product, exchange=exchange)
    )


def first_day(stack, market, investor, hedger, borrower, waiter):
    investor.data("POST", "/demo/bank/pay-in", data={"amount": 5000})
    trade(investor, market, 40, "NSE:TCS", "CNC")
    trade(investor, market, -30, "NSE:INFY", "CNC")
    trade(investor, market, 100, "NSE:SBIN", "MIS")
    trade(investor, market, -100, "NSE:SBIN", "MIS", above=2)
    investor.data("POST", "/portfolio/pledges", data=INFY | {"quantity": 20})
    investor.data("POST", "/funds/withdraw", data={"amount": 1000})
    investor.rest(quantity=1)
    for quantity, name in ((65, FUTURE), (65, CALL), (-65, PUT)):
        trade(hedger, market, quantity, name, "NRML")
    trade(borrower, market, 200, "NSE:RELIANCE", "MTF")
    waiter.data("POST", "/gtt/triggers", data=gtt_form(1400, 1560, transaction_type="SELL", price=1555))
    waiter.data("POST", "/gtt/triggers", data=gtt_form(1510, price=1380))
    waiter.data("POST", "/alerts", data=ALERT)
    waiter.data("POST", "/baskets", data={"name": "Two", "items": json.dumps([waiter.form(), waiter.form(quantity=3)])})
    watchlist = waiter.data("POST", "/watchlists", data={"name": "Mine"})["id"]
    waiter.data("POST", f"/watchlists/{watchlist}/items", data={"i": ["NSE:INFY", FUTURE]})
    market.close()
    waiter.data("POST", "/orders/amo", data=waiter.form(quantity=2, price=1390, tag="overnight"))
    succeed(stack, "eod")


def half_a_day(stack, market, investor, hedger, borrower, waiter):
    market.next_day()
    eventually(lambda: [order["status"] for order in waiter.get("/orders")] == ["OPEN"])
    succeed(stack, "corporate_action", "bonus", "NSE:TCS", "1:1", EX_DATE)
    trade(investor, market, -10, "NSE:INFY", "CNC")
    investor.data("POST", "/portfolio/pledges", data=INFY | {"quantity": 5})
    investor.data("POST", "/funds/withdraw", data={"amount": 250})
    trade(hedger, market, 65, FUTURE, "NRML", above=5)
    trade(borrower, market, 50, "NSE:SBIN", "MIS")
    market.fill(waiter.rest(quantity=10, price=1495, tag="partly"), 4)
    waiter.wait(waiter.place(price=1531, trigger_price=1530, order_type="SL", tag="stop"), "TRIGGER PENDING")
    waiter.wait(waiter.place(price=1), "REJECTED")
    modified = waiter.rest(price=1400, tag="modified")
    waiter.modify(modified, price=1401)
    waiter.wait(modified, "OPEN", price=1401)
    market.move_price("NSE:INFY", 1515)
    eventually(lambda: "success" in json.dumps(waiter.get("/gtt/triggers")))
    eventually(lambda: waiter.get("/orders")[-1]["status"] == "OPEN")
    succeed(stack, "verify")


def answers_of(stack, traders):
    replies = {each.credentials.user_id: {path: each.get(path) for path in READ} for each in traders}
    orders = [order["order_id"] for each in replies.values() for order in each[f"/history/orders?{PERIOD}"]["orders"]]
    return {
        "replies": replies,
        "notes": {
            each.credentials.user_id: {
                note["url"]: sha256(each.call("GET", note["url"]).content).hexdigest()
                for note in each.get(f"/contract-notes?{PERIOD}")
            }
            for each in traders
        },
        "stories": {order_id: json.loads(succeed(stack, "audit", order_id, "--json")) for order_id in orders},
    }


def copy(source, target, *names):
    target.mkdir()
    for name in names:
        (shutil.copytree if (source / name).is_dir() else shutil.copy)(source / name, target / name)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(work):
    folder, packed = work / "demo", work / "packed"
    packed.mkdir()
    with started(folder, "--still", "--seed", "1", "--first-day", FIRST_DAY) as stack:
        market, traders = DemoMarket(stack.demo), [Trader(stack, each) for each in stack.demo.clients[:4]]
        first_day(stack, market, *traders)
        half_a_day(stack, market, *traders)
        (packed / "answers.json").write_text(json.dumps(answers_of(stack, traders), indent=1))
    # Postgres alone, so that the dump is of a broker that has stopped, and level with the journal.
    copy(folder, work / "files", "archive", "documents", "inbox")
    with servers.running(folder) as running:
        variables = {"DATABASE_URL": running.database_url, "KITE_FILES_DIR": str(work / "files")}
        variables["PATH"] = f"{servers.programs()}:{os.environ['PATH']}"
        subprocess.run([CHECKOUT / "deploy/backup.sh", packed / "backup"], env=variables, check=True)
    copy(folder, packed / "demo", "secrets.json", "accounts.json", "exchange", "bank")
    with tarfile.open(OUTPUT, "w:xz") as archive:
        for path in sorted(packed.iterdir()):
            archive.add(path, path.name, filter=anonymous)


with tempfile.TemporaryDirectory() as temporary:
    main(Path(temporary))
