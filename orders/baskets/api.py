"""The endpoints that create, read, edit and delete saved baskets."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.authentication import login_in
from accounts.validation import read
from orders.baskets import services
from orders.baskets.models import Basket


class BasketInput(serializers.Serializer[None]):
    name = serializers.CharField()
    items = serializers.CharField(required=False)

    def validate_items(self, text: str) -> list[services.Item]:
        return services.read_items(text)


class BasketsView(APIView):
    def get(self, request: Request) -> Response:
        baskets = Basket.objects.filter(client_id=login_in(request).client_id).order_by("id")
        return Response([_shown(basket) for basket in baskets])

    def post(self, request: Request) -> Response:
        form = read(BasketInput, request.data)
        basket = services.create(login_in(request).client_id, name=form["name"], items=form.get("items", []))
        return Response(_shown(basket))


class BasketView(APIView):
    def get(self, request: Request, basket_id: int) -> Response:
        return Response(_shown(services.find(login_in(request).client_id, basket_id)))

    def put(self, request: Request, basket_id: int) -> Response:
        changes = read(BasketInput, request.data, partial=True)
        return Response(_shown(services.change(login_in(request).client_id, basket_id, **changes)))

    def delete(self, request: Request, basket_id: int) -> Response:
        services.find(login_in(request).client_id, basket_id).delete()
        return Response(True)


def _shown(basket: Basket) -> dict[str, Any]:
    return {"id": basket.pk, "name": basket.name, "items": basket.items}
