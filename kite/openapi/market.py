"""Instruments, prices and watchlists."""

from kite.openapi import notation as n
from kite.openapi import terms as t
from kite.openapi.notation import BOOLEAN, INTEGER, NUMBER, TEXT, array, each, like, note, nullable, operation, record
from marketdata.candles.bars import INTERVALS
from marketdata.search import MAX_LOOKUPS

_INSTRUMENT = record(
    t.INSTRUMENT,
    each("name segment instrument_type", TEXT),
    each("strike tick_size", NUMBER),
    expiry=nullable(n.DATE),
    lot_size=INTEGER,
)
_INSTRUMENTS = array(n.named("Instrument", _INSTRUMENT))
_LAST = {"instrument_token": t.TOKEN, "last_price": NUMBER}
_LEVELS = array(record(each("quantity orders", INTEGER), price=NUMBER), 5) | {"minItems": 5}
_TRADED = t.TRADING_DAY | {"last_trade_time": nullable(t.TIME), "depth": record(each("buy sell", _LEVELS))}
_QUOTE = record(_LAST, n.optional(_TRADED), ohlc=t.OHLC, timestamp=nullable(t.TIME), net_change=NUMBER)

_START = like(TEXT, "2027-01-04T09:15:00+0530") | {"pattern": "^[0-9-]{10}T[0-9:]{8}[+]0530$"}
_CANDLE = {"type": "array", "prefixItems": [_START, *[NUMBER] * 4, INTEGER, INTEGER], "minItems": 6, "maxItems": 7}
_CANDLES = {
    "candles": array(note(_CANDLE, "Time, open, high, low, close, volume and, if asked for, open interest.")),
    "gaps?": note(array(array(_START, 2)), "Spans in which trades were missed."),
}
_CHART = {
    "instrument": note(like(TEXT, "408065"), "A token, or `EXCHANGE:SYMBOL`."),
    "interval": n.choice(INTERVALS),
    "from": note(like(TEXT, "2027-01-01 09:15:00"), "Indian time, or a date."),
    "to": like(TEXT, "2027-01-04 15:30:00"),
    **each("continuous? oi?", n.whole(0, 1)),
}

_PRICED = {"instrument_token": t.TOKEN, "tradingsymbol": TEXT} | each("last_price close bid ask", nullable(NUMBER))
_PRICED |= each("volume oi", nullable(INTEGER))
_OPTION = nullable(n.named("Option", record(_PRICED, each("iv delta gamma theta vega", nullable(NUMBER)))))
_MODEL = {"name": TEXT, "forward_source": nullable(TEXT), "rate": NUMBER, "as_of": nullable(t.TIME)}
_CHAIN = record(
    each("exchange name", TEXT),
    expiry=n.DATE,
    expiries=array(n.DATE),
    lot_size=INTEGER,
    underlying=nullable(record(_PRICED)),
    model=record(_MODEL, each("forward years", nullable(NUMBER))),
    strikes=array(record(strike=NUMBER, call=_OPTION, put=_OPTION)),
)
_STATUS = record(
    market_time=t.TIME,
    trading_date=nullable(n.DATE),
    degradation=TEXT,
    venues=n.keyed(record(phase=TEXT, reachable=BOOLEAN)),
)
_SINCE = {"since": nullable(t.TIME)}
_FEED = record(_SINCE, delayed=BOOLEAN, instruments=array(record(_SINCE, instrument_token=t.TOKEN)))
_TICKER = """Upgraded to a WebSocket, this is Kite's ticker. Send `{"a": "subscribe", "v": [408065]}`, the same with
`unsubscribe`, or `{"a": "mode", "v": ["full", [408065]]}`. Binary messages are ticks and heartbeats, and text
messages are `{"type": "order" | "error" | "message", "data": ...}`. A plain request is sent on to the terminal."""

MARKET = [
    operation("GET /instruments", "Every listed instrument", n.file("text/csv")),
    operation("GET /instruments/{exchange}", "An exchange's instruments", n.file("text/csv"), {"exchange": t.EXCHANGE}),
    operation(
        "GET /instruments/search",
        "Search for instruments",
        _INSTRUMENTS,
        {"q": like(n.text(100), "nifty 25000 ce"), "exchange?": t.EXCHANGE, "limit?": n.whole(1, 100)},
    ),
    operation("GET /instruments/lookup", "Instruments by name", _INSTRUMENTS, {"i": t.instruments(MAX_LOOKUPS)}),
    operation("GET /instruments/historical/{instrument}/{interval}", "Candles", record(_CANDLES), _CHART),
    operation(
        "GET /instruments/trigger_range/{side}",
        "The stops that a cover order may have",
        n.keyed(record(each("lower upper", NUMBER), instrument_token=t.TOKEN)),
        {"side": n.words("buy sell"), "i": t.instruments(500)},
    ),
    operation(
        "GET /quote",
        "Full quotes",
        n.keyed(n.named("Quote", _QUOTE)),
        {"i": t.instruments(500)},
        about="Unknown instruments are left out. An index has no depth, volume or open interest.",
    ),
    operation("GET /quote/ohlc", "The day's ranges", n.keyed(record(_LAST, ohlc=t.OHLC)), {"i": t.instruments(1000)}),
    operation("GET /quote/ltp", "Last prices", n.keyed(record(_LAST)), {"i": t.instruments(1000)}),
    operation("GET /option-chain", "Underlyings that have options", array(record(each("exchange name", TEXT)))),
    operation(
        "GET /option-chain/{exchange}/{name}",
        "An option chain, with implied volatility and Greeks",
        _CHAIN,
        {
            "exchange": like(t.EXCHANGE, "NFO"),
            "name": like(TEXT, "NIFTY"),
            "expiry?": n.DATE,
            "rate?": note(NUMBER | {"minimum": 0, "maximum": 50}, "Percent a year."),
        },
    ),
    operation("GET /market/status", "Market time, and each venue's phase", _STATUS),
    operation("GET /market/feed", "Whether prices are delayed", _FEED),
    operation(
        "GET /",
        "The ticker",
        n.file(n.HTML),
        each("api_key? access_token?", TEXT) | {"since?": note(INTEGER, "The last order update's `sequence`.")},
        about=_TICKER,
        security=n.PUBLIC,
        others={"101": "The socket is open", "302": "To the terminal"},
    ),
]

_WATCHLIST = n.named("Watchlist", record(id=INTEGER, name=TEXT, items=_INSTRUMENTS))
_ID, _ITEMS = {"watchlist_id": t.ID}, {"i": t.instruments(250)}
_SAVING = {"name": n.text(40)} | n.optional(_ITEMS)

WATCHLISTS = [
    operation("GET /watchlists", "Watchlists", array(_WATCHLIST)),
    operation("POST /watchlists", "Add a watchlist", _WATCHLIST, _SAVING),
    operation("PUT /watchlists", "Reorder the watchlists", array(_WATCHLIST), {"id": array(t.ID)}),
    operation("GET /watchlists/{watchlist_id}", "A watchlist", _WATCHLIST, _ID),
    operation(
        "PUT /watchlists/{watchlist_id}", "Rename it or replace its items", _WATCHLIST, _ID | n.optional(_SAVING)
    ),
    operation("DELETE /watchlists/{watchlist_id}", "Delete a watchlist", n.TRUE, _ID),
    operation("POST /watchlists/{watchlist_id}/items", "Add instruments", _WATCHLIST, _ID | _ITEMS),
    operation("DELETE /watchlists/{watchlist_id}/items", "Remove instruments", _WATCHLIST, _ID | _ITEMS),
]
