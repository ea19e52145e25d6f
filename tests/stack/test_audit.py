import json

from sandbox.demo.market import DemoMarket
from tests.stack.support import database, setting, succeed
from tests.support import eventually


def test_an_orders_story_has_every_fix_message_as_it_crossed_the_line(stack, trader):
    order_id = trader.rest()
    trader.modify(order_id, price=1401)
    trader.wait(order_id, "OPEN", price=1401)
    DemoMarket(stack.demo).fill(order_id)
    with database(stack) as connection:
        count = "SELECT count(*) FROM gateway_fixmessage WHERE order_id = %s AND text LIKE %s"
        eventually(lambda: connection.execute(count, [order_id, "%\x01150=F\x01%"]).fetchone()[0])
    story = json.loads(succeed(stack, "audit", order_id, "--json"))
    seen = [
        (dict(field.split("=", 1) for field in each["text"].split("\x01")[:-1]), each) for each in story["messages"]
    ]
    kinds = [(each["is_outgoing"], fields["35"], fields.get("150")) for fields, each in seen]
    assert [kind for kind in kinds if kind[1] != "H" and kind[2] != "I"] == [
        (True, "D", None),
        (False, "8", "0"),
        (True, "G", None),
        (False, "8", "5"),
        (False, "8", "F"),
    ]
    for fields, each in seen:
        assert int(fields["34"]) > 0
        assert sum(each["text"].encode()[: -len("10=000\x01")]) % 256 == int(fields["10"])
    assert (len(story["trades"]), story["requests_without_message"]) == (1, [])
    assert json.loads(setting(stack, "KITE_FIX_LINES"))[0]["password"] not in json.dumps(story)
