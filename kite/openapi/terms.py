"""The schemas that several parts of the API share."""

from kite.openapi import notation as n
from kite.openapi.notation import INTEGER, NUMBER, TEXT, each, like, note, nullable, record
from marketdata.venues import VENUES
from orders.api import forms
from risk.vocabulary import Product, Side

TIME = n.named(
    "Time",
    like(TEXT, "2027-01-04 09:15:00")
    | {"description": "Indian time.", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$"},
)
# Some official clients read these as signed 32-bit numbers.
ID = like(n.whole(0, 2**31 - 1), 1)
TOKEN = like(ID, 408065)

EXCHANGE = like(n.choice(VENUES), "NSE")
SYMBOL = like(n.text(forms.MAX_SYMBOL_LENGTH), "INFY")
SIDE = n.choice(Side.__members__)
PRODUCT = n.choice(Product.__members__)
ORDER_TYPE = n.words("LIMIT MARKET SL SL-M")
QUANTITY = like(n.whole(1, forms.MAX_QUANTITY), 1)
PRICE = NUMBER | {"minimum": 0, "maximum": forms.MAX_PRICE}
AMOUNT = like(NUMBER, 1000) | {"description": "Rupees.", "exclusiveMinimum": 0, "maximum": forms.MAX_AMOUNT}
TAG = n.text(forms.MAX_TAG_LENGTH)

LISTING = {"exchange": EXCHANGE, "tradingsymbol": SYMBOL}
INSTRUMENT = each("exchange tradingsymbol", TEXT) | {"instrument_token": TOKEN}
PERIOD = each("from? to?", n.DATE)
OHLC = n.named("Ohlc", note(record(each("open high low close", NUMBER)), "`close` is the previous day's."))

REASON = each("code message", TEXT)
FAILURE = {
    "message": TEXT,
    "error_type": like(TEXT, "InputException") | {"pattern": "^[A-Z][a-z]+Exception$"},
    "code": note(like(TEXT, "INVALID_FIELD"), "A stable name for the cause."),
    "data": note(nullable(n.OBJECT), "The numbers behind some refusals."),
}
ERROR = n.named("Error", record({"status": n.words("error")}, FAILURE))
TRADING_DAY = each("last_quantity buy_quantity sell_quantity volume oi oi_day_high oi_day_low", INTEGER) | each(
    "average_price lower_circuit_limit upper_circuit_limit", NUMBER
)


def instruments(most: int) -> n.Schema:
    return note(like(n.array(TEXT, most), ["NSE:INFY"]), "Each as `EXCHANGE:SYMBOL`.")
