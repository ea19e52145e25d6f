from marketdata.feed.packets import Quote, Retransmit, Snapshot, Trade
from tests.sandbox.exchange.harness import INFY
from tests.support import eventually


def about_infy(packets):
    return [message for packet in packets for message in packet.messages if message.token == INFY]


def settled(exchange):
    """Waits until the feed has nothing left to say but heartbeats, and returns one."""
    exchange.packets(0)
    heartbeat = eventually(lambda: next((packet for packet in exchange.packets(0) if not packet.messages), None))
    exchange.packets(1)
    return heartbeat


def test_both_lines_carry_every_trade_ahead_of_its_quote(exchange, member, market):
    last_seq = settled(exchange).seq
    order = member.rest(quantity=30, price="1499")
    market.fill(order[11], [5, 7])
    first, second = ([packet for packet in exchange.packets(line) if packet.messages] for line in (0, 1))
    assert first == second[: len(first)]
    assert [packet.seq for packet in first] == list(range(last_seq + 1, last_seq + 1 + len(first)))
    *_, one, two, quote = about_infy(first)
    assert (type(one), one.quantity, two.quantity, type(quote)) == (Trade, 5, 7, Quote)
    assert (quote.last_price, quote.volume, quote.bids, quote.buy_quantity) == (1499_00, 12, ((1499_00, 18, 1),), 18)


def test_a_snapshot_has_every_instrument(exchange, market):
    (packet,) = exchange.recover(Snapshot())
    assert len(packet.messages) == len(market.instruments_csv().splitlines()) - 1
    (quote,) = about_infy([packet])
    assert (quote.previous_close, quote.lower_band, quote.upper_band) == (1500_00, 1350_00, 1650_00)


def test_packets_lost_on_a_line_are_on_the_other_and_can_be_had_again(exchange, market):
    settled(exchange)
    market.fault("packet_loss", line="A")
    market.move_price("NSE:INFY", 1510)
    assert about_infy(exchange.packets(0)) == []
    sent = [packet for packet in exchange.packets(1) if packet.messages]
    assert about_infy(sent)
    run = sent[0].run
    assert exchange.recover(Retransmit(run, sent[0].seq, sent[-1].seq)) == sent
    for request in (Retransmit(run + 1, 1, 1), Retransmit(run, 0, 1), Retransmit(run, 1, 10**9), Retransmit(run, 2, 1)):
        assert exchange.recover(request) == []


def test_a_frozen_feed_says_nothing_and_then_shows_a_gap(exchange, market):
    last_seq = settled(exchange).seq
    market.fault("frozen_feed")
    exchange.packets()
    market.move_price("NSE:INFY", 1510)
    assert exchange.recover(Snapshot()) is None
    assert exchange.packets() == []
    market.clear_faults()
    after = exchange.packets()[-1]
    assert about_infy(exchange.recover(Retransmit(after.run, last_seq + 1, after.seq)))[-1].last_price == 1510_00
