"""What is let in, which line it takes, and what waits for the open."""

from datetime import timedelta

from common.degradation import Level
from marketdata.venues import Phase
from orders.model.commands import AUTOMATIC, CancelAll, Done, Pricing, VenueOrderStatus, VenueStatus
from orders.model.states import State
from rms.engine.routing import Lane
from rms.load_monitor import LoadMonitor
from tests.rms.desk import CALL, INFY, TODAY, Desk


def small(desk):
    return desk.place(quantity=1)


def test_a_client_gets_a_burst_of_20_and_then_10_a_second():
    desk = Desk(client_burst=20)
    first = desk.request(desk.ticket(quantity=1), key="first")
    outcomes = [small(desk) for _ in range(20)]
    assert [getattr(outcome, "code", None) for outcome in outcomes] == [None] * 19 + ["RATE_LIMITED"]
    assert desk.request(desk.ticket(quantity=1), key="first") == first
    desk.wait(0.2)
    assert [isinstance(small(desk), int) for _ in range(3)] == [True, True, False]


def test_cancels_and_true_exits_pass_an_empty_bucket():
    desk = Desk(client_burst=2)
    desk.trade("BUY", 10, product="MIS")
    resting = desk.open()
    assert desk.place("SELL", 11, product="MIS").code == "RATE_LIMITED"
    assert desk.order(desk.place("SELL", 6, product="MIS")).state is State.SENT
    assert desk.place("SELL", 5, product="MIS").code == "RATE_LIMITED"
    assert desk.modify(resting, quantity=1).code == "RATE_LIMITED"
    assert desk.cancel(resting) == Done(resting)


def test_the_overall_bucket_and_a_full_queue_answer_overloaded_but_let_exits_by():
    for limits in ({"overall_per_s": 3}, {"max_queued": 3}):
        desk = Desk(infy=1, **limits)
        desk.line(False)
        assert [getattr(small(desk), "code", None) for _ in range(4)] == [None, None, None, "OVERLOADED"]
        assert desk.order(desk.place("SELL", 1)).state is State.VALIDATED


def test_new_orders_leave_a_fifth_of_a_line_free():
    desk = Desk(infy=5, max_in_flight=10)
    for _ in range(10):
        small(desk)
    assert len(desk.sent) == 8
    for _ in range(5):
        desk.place("SELL", 1)
    assert len(desk.sent) == 10


def test_a_line_is_kept_within_its_throttle():
    desk = Desk()
    desk.line(True, throttle_per_s=20)
    for _ in range(10):
        small(desk)
    for _ in range(4):
        desk.wait(0.05)
    assert len(desk.sent) == 2 + 4


def line_taken(desk):
    order_id = small(desk)
    desk.report(order_id)
    return desk.order(order_id).line


def test_orders_leave_a_flapping_line_and_return_once_it_has_stayed_up():
    desk = Desk()
    desk.line(True, "B", group=1)
    assert line_taken(desk) == "A"
    for _ in range(3):
        desk.line(False)
        desk.wait(11)
        desk.line(True)
        desk.wait(4)
        assert line_taken(desk) == "B"
    desk.wait(6)
    assert line_taken(desk) == "A"


def test_orders_leave_a_slow_line_unless_it_is_the_only_one():
    desk = Desk()
    order_id = small(desk)
    desk.wait(1.1)
    desk.report(order_id)
    assert line_taken(desk) == "A"
    desk.line(True, "B", group=1)
    assert line_taken(desk) == "B"


def test_an_order_on_a_dead_line_is_asked_about_on_another_and_not_moved_there():
    desk = Desk()
    desk.line(True, "B", group=1)
    small(desk)
    desk.line(False)
    desk.wait(0.05)
    assert [(each.verb.name, each.line, each.request_line) for each in desk.sent] == [
        ("NEW", "A", "A"),
        ("ASK", "B", "A"),
    ]


def test_an_unanswered_cancel_says_so_and_is_asked_about():
    desk = Desk()
    order_id = desk.open()
    desk.cancel(order_id)
    desk.wait(2)
    assert (desk.order(order_id).state, desk.order(order_id).code) == (State.CANCEL_PENDING, "AWAITING_EXCHANGE")
    assert desk.verbs() == ["NEW", "CANCEL", "ASK"]
    desk.report(order_id, VenueOrderStatus.CANCELLED, request=1)
    assert desk.order(order_id).code == ""


def test_after_market_orders_hold_margin_overnight_and_leave_in_order_paced_and_checked_again():
    desk = Desk(releases_per_s=20)
    assert desk.place(variety="amo").code == "MARKET_OPEN"
    desk.venue(Phase.CLOSED)
    prices = (1400, 1340, 1410, Pricing(protection_bp=AUTOMATIC), 1420)
    cheap, too_low, cancelled, market, modified = (desk.place(price=price, variety="amo") for price in prices)
    assert desk.order(desk.place(quantity=20, variety="amo")).code == "INSUFFICIENT_FUNDS"
    desk.cancel(cancelled)
    desk.modify(modified, quantity=1)
    assert desk.available == 100_000 - 14_000 - 13_400 - 15_450 - 1420

    desk.restart()
    desk.quotes[INFY.token].last_price = 160_000
    desk.venue(Phase.PRE_OPEN, TODAY + timedelta(days=1))
    assert desk.sent == []
    desk.wait(1)
    assert [each.order_id for each in desk.sent] == [cheap]
    assert desk.order(too_low).code == "PRICE_OUT_OF_BAND"
    desk.wait(0.1)
    assert [(each.order_id, each.quantity, each.price) for each in desk.sent[1:]] == [
        (market, 10, 164_800),
        (modified, 1, 142_000),
    ]
    assert desk.available == 100_000 - 14_000 - 16_480 - 1420


def test_an_after_market_order_that_can_no_longer_be_afforded_is_rejected_at_the_open():
    desk = Desk()
    desk.venue(Phase.CLOSED)
    order_id = desk.place(variety="amo")
    desk.balances.cash_paise = 1000_00
    desk.venue(Phase.OPEN, TODAY + timedelta(days=1))
    desk.wait(1)
    assert desk.order(order_id).message == "Insufficient funds: needs ₹15,000, available ₹1,000."
    assert (desk.sent, desk.available) == ([], 1000)


def test_after_market_orders_wait_out_the_buffer_and_options_wait_for_the_open():
    desk, tomorrow = Desk(cash=1_000_000), TODAY + timedelta(days=1)
    desk.venue(Phase.CLOSED)
    share, option = desk.place(variety="amo"), desk.place("BUY", 65, 100, "NRML", CALL, variety="amo")
    for venue, phase, released in [
        ("NSE", Phase.BUFFER, []),
        ("NFO", Phase.PRE_OPEN, []),
        ("NSE", Phase.OPEN, [share]),
        ("NFO", Phase.OPEN, [share, option]),
    ]:
        desk.apply(VenueStatus(venue, phase, tomorrow, 0))
        desk.wait(1)
        assert [each.order_id for each in desk.sent if each.verb.name == "NEW"] == released


def test_strain_rises_at_once_and_falls_a_level_at_a_time():
    strain = LoadMonitor()
    strain.observe(0.15, 0, now_s=0)
    assert strain.level is Level.NORMAL
    strain.observe(0.001, 700, now_s=1)
    levels = []
    for second in range(2, 20, 3):
        strain.observe(0.001, 0, second)
        levels.append(strain.level)
    assert levels == [3, 3, 2, 2, 1, 1]
    for _ in range(20):
        strain.observe(0.5, 0, now_s=20)
    assert strain.level is Level.NO_REPORTS


def test_a_flood_of_exits_is_taken_only_up_to_the_clients_limits_on_exits_and_on_orders():
    desk = Desk(infy=20_000, max_in_flight=10**6, client_burst=20)
    answers = [desk.place("SELL", 1) for _ in range(500)]
    assert ([isinstance(each, int) for each in answers].count(True), answers[-1].code) == (120, "RATE_LIMITED")
    assert isinstance(desk.cancel(answers[0]), Done)
    desk.wait(1)
    assert [isinstance(desk.place("SELL", 1), int) for _ in range(100)].count(True) == 60


def test_the_brokers_square_off_goes_ahead_of_waiting_exits():
    desk = Desk(cash=40_000, infy=10, max_in_flight=1)
    desk.trade("BUY", 100, 1500, "MIS")
    first, second = desk.place("SELL", 1), desk.place("SELL", 1)
    desk.move(1180)
    desk.report(first)
    assert (desk.sent[-1].quantity, desk.order(second).state) == (100, State.VALIDATED)


def test_cancelling_thousands_of_orders_at_once_waits_behind_everyone_elses():
    desk = Desk(cash=10**7, max_in_flight=1)
    for _ in range(300):
        desk.open(quantity=1)
    desk.request(CancelAll())
    depths = dict(zip(Lane, desk.engine.router.lane_depths(), strict=True))
    assert (depths[Lane.CANCEL], depths[Lane.BULK]) == (199, 100)
