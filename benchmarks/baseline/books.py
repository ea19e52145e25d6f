"""Tables that hold exactly what a read shows, so that the views have nothing to work out."""

from typing import Any

from django.db import models


def _table(name: str, /, *, texts: str = "", integers: str = "", floats: str = "", **others: Any) -> Any:
    columns: dict[str, Any] = {each: models.TextField(null=True) for each in texts.split()}
    columns |= {each: models.BigIntegerField() for each in integers.split()}
    columns |= {each: models.FloatField() for each in floats.split()}
    table: Any = type(name, (models.Model,), {"__module__": __name__, **columns, **others})
    table.SHOWN = [*columns, *(each for each, field in others.items() if not (field.db_index or field.unique))]
    return table


def _owner() -> Any:
    return models.ForeignKey("baseline.Account", models.PROTECT)


BookOrder = _table(
    "BookOrder",
    owner=_owner(),
    texts="""account_id placed_by terminal_id order_id exchange_order_id parent_order_id status status_message
        status_message_raw status_code order_timestamp exchange_update_timestamp exchange_timestamp variety exchange
        tradingsymbol order_type transaction_type validity product tag guid algo_id""",
    integers="""sequence instrument_token validity_ttl quantity disclosed_quantity filled_quantity pending_quantity
        cancelled_quantity market_protection""",
    floats="price trigger_price average_price",
    modified=models.BooleanField(),
    reduce_only=models.BooleanField(),
    meta=models.JSONField(),
)
Position = _table(
    "Position",
    owner=_owner(),
    texts="book tradingsymbol exchange product",
    integers="""instrument_token quantity overnight_quantity multiplier buy_quantity sell_quantity day_buy_quantity
        day_sell_quantity""",
    floats="""average_price close_price last_price value pnl m2m realised unrealised buy_price buy_value buy_m2m
        sell_price sell_value sell_m2m day_buy_price day_buy_value day_sell_price day_sell_value""",
)
Funds = _table(
    "Funds",
    owner=_owner(),
    texts="segment",
    floats="net",
    enabled=models.BooleanField(),
    available=models.JSONField(),
    utilised=models.JSONField(),
)
Quote = _table(
    "Quote",
    name=models.TextField(unique=True),
    texts="timestamp last_trade_time",
    integers="instrument_token last_quantity buy_quantity sell_quantity volume oi oi_day_high oi_day_low",
    floats="last_price net_change average_price lower_circuit_limit upper_circuit_limit",
    ohlc=models.JSONField(),
    depth=models.JSONField(),
)
