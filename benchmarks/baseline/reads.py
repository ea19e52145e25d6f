"""One query for the token, and one for the rows. `values` spares them model instances and serializers."""

from typing import Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from benchmarks.baseline.books import BookOrder, Funds, Position, Quote
from benchmarks.baseline.models import Account


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, int]:
        try:
            return None, Account.objects.values_list("pk", flat=True).get(token=request.headers.get("Authorization"))
        except Account.DoesNotExist:
            raise AuthenticationFailed from None


class Read(APIView):
    authentication_classes = [TokenAuthentication]

    def get(self, request: Request) -> Response:
        return Response({"status": "success", "data": self.data(request)})

    def data(self, request: Request) -> Any:
        raise NotImplementedError


def _rows(table: Any, request: Request) -> Any:
    return table.objects.filter(owner=request.auth).order_by("pk").values(*table.SHOWN)


class OrderBook(Read):
    def data(self, request: Request) -> Any:
        return list(_rows(BookOrder, request))


class Positions(Read):
    def data(self, request: Request) -> Any:
        books: dict[str, list[Any]] = {"net": [], "day": []}
        for row in _rows(Position, request):
            books[row.pop("book")].append(row)
        return books


class Margins(Read):
    def data(self, request: Request) -> Any:
        return {row.pop("segment"): row for row in _rows(Funds, request)}


class Quotes(Read):
    def data(self, request: Request) -> Any:
        rows = Quote.objects.filter(name__in=request.query_params.getlist("i")).values("name", *Quote.SHOWN)
        return {row.pop("name"): row for row in rows}
