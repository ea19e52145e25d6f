"""Instrument search, from an index that each process builds when it is first wanted and after every load."""

import sys
import threading
from datetime import datetime
from functools import lru_cache
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.validation import read
from common.errors import InputError
from marketdata.contracts import Contract
from marketdata.models import Instrument
from marketdata.search_index import SearchIndex
from marketdata.selectors import contracts_named, listings_changed_at
from marketdata.venues import price_scale

MAX_LOOKUPS = 500

_building = threading.Lock()


class SearchInput(serializers.Serializer[None]):
    q = serializers.CharField(max_length=100)
    exchange = serializers.CharField(max_length=8, default="")
    limit = serializers.IntegerField(min_value=1, max_value=100, default=20)


class SearchView(APIView):
    def get(self, request: Request) -> Response:
        asked = read(SearchInput, request.query_params)
        found = current_index().search(asked["q"], exchange=asked["exchange"].upper(), limit=asked["limit"])
        return Response([describe(contract) for contract in found])


class LookupView(APIView):
    def get(self, request: Request) -> Response:
        names = [(exchange, symbol) for exchange, _, symbol in (i.partition(":") for i in request.GET.getlist("i"))]
        if len(names) > MAX_LOOKUPS:
            raise InputError(
                "TOO_MANY_INSTRUMENTS", f"`i` is given {len(names)} times; this route takes {MAX_LOOKUPS}."
            )
        listed = contracts_named(names)
        return Response([describe(listed[name]) for name in names if name in listed])


def describe(contract: Contract) -> dict[str, Any]:
    """Returns a contract's fields, named as in the instruments CSV."""
    scale = price_scale(contract.token)
    return {
        "instrument_token": contract.token,
        "exchange": contract.exchange,
        "tradingsymbol": contract.symbol,
        "name": contract.name,
        "segment": contract.segment,
        "instrument_type": contract.instrument_type,
        "expiry": contract.expiry,
        "strike": contract.strike / scale,
        "tick_size": contract.tick / scale,
        "lot_size": contract.lot_size,
    }


def current_index() -> SearchIndex:
    as_of = listings_changed_at()
    with _building:
        return _index(as_of)


@lru_cache(maxsize=1)
def _index(as_of: datetime | None) -> SearchIndex:
    rows = Instrument.objects.filter(is_listed=True).values_list(*Contract.__struct_fields__)
    # Thousands of contracts repeat each name, exchange and segment.
    return SearchIndex(
        Contract(token, sys.intern(exchange), symbol, sys.intern(name), sys.intern(kind), sys.intern(segment), *rest)
        for token, exchange, symbol, name, kind, segment, *rest in rows
    )
