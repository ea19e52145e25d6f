"""The watchlist routes."""

from collections.abc import Collection
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.authentication import login_in
from accounts.validation import read
from common.errors import InputError
from marketdata.search import describe
from marketdata.selectors import contracts_with_ids
from marketdata.watchlists import services
from marketdata.watchlists.models import Watchlist


class NameInput(serializers.Serializer[None]):
    name = serializers.CharField()


class WatchlistsView(APIView):
    def get(self, request: Request) -> Response:
        return Response(_shown(Watchlist.objects.filter(client_id=login_in(request).client_id)))

    def post(self, request: Request) -> Response:
        name = read(NameInput, request.data)["name"]
        return _one(services.create(login_in(request).client_id, name=name, instruments=_repeated(request, "i")))

    def put(self, request: Request) -> Response:
        services.reorder(login_in(request).client_id, _repeated(request, "id"))
        return self.get(request)


class WatchlistView(APIView):
    def get(self, request: Request, watchlist_id: int) -> Response:
        return _one(services.find(login_in(request).client_id, watchlist_id))

    def put(self, request: Request, watchlist_id: int) -> Response:
        with services.editing(login_in(request).client_id, watchlist_id) as watchlist:
            watchlist.name = read(NameInput, request.data, partial=True).get("name", watchlist.name)
            if "i" in request.data:
                watchlist.instrument_ids = services.ids_of(_repeated(request, "i"))
        return _one(watchlist)

    def delete(self, request: Request, watchlist_id: int) -> Response:
        services.delete(login_in(request).client_id, watchlist_id)
        return Response(True)


class ItemsView(APIView):
    def post(self, request: Request, watchlist_id: int) -> Response:
        with services.editing(login_in(request).client_id, watchlist_id) as watchlist:
            watchlist.instrument_ids += _named(request)
        return _one(watchlist)

    def delete(self, request: Request, watchlist_id: int) -> Response:
        with services.editing(login_in(request).client_id, watchlist_id) as watchlist:
            removed = set(_named(request))
            watchlist.instrument_ids = [number for number in watchlist.instrument_ids if number not in removed]
        return _one(watchlist)


def _repeated(request: Request, name: str) -> list[str]:
    fields = request.query_params if request.method == "DELETE" else request.POST
    return [value for value in fields.getlist(name) if value]


def _named(request: Request) -> list[int]:
    if not (names := _repeated(request, "i")):
        raise InputError("MISSING_FIELD", "`i` is required: name each instrument as in i=NSE:INFY.")
    return services.ids_of(names)


def _one(watchlist: Watchlist) -> Response:
    return Response(_shown([watchlist])[0])


def _shown(watchlists: Collection[Watchlist]) -> list[dict[str, Any]]:
    ids = {number for each in watchlists for number in each.instrument_ids}
    listed = {number: describe(contract) for number, contract in contracts_with_ids(ids).items()}
    return [
        {"id": each.pk, "name": each.name, "items": [listed[n] for n in each.instrument_ids if n in listed]}
        for each in watchlists
    ]
