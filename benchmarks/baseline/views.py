import uuid
from typing import Any

from django.db import transaction
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from benchmarks.baseline import reads
from benchmarks.baseline.models import Account, Event, Order


class OrderInput(serializers.Serializer[Any]):
    exchange = serializers.ChoiceField(["NSE", "BSE"])
    tradingsymbol = serializers.CharField(max_length=64)
    transaction_type = serializers.ChoiceField(["BUY", "SELL"])
    order_type = serializers.ChoiceField(["LIMIT", "MARKET"])
    product = serializers.ChoiceField(["CNC", "MIS"])
    validity = serializers.ChoiceField(["DAY", "IOC"])
    quantity = serializers.IntegerField(min_value=1)
    price = serializers.DecimalField(max_digits=12, decimal_places=2, min_value=0)


class PlaceOrder(APIView):
    authentication_classes = []

    def post(self, request: Request) -> Response:
        form = OrderInput(data=request.data)
        form.is_valid(raise_exception=True)
        terms = form.validated_data
        margin = int(terms["price"] * terms["quantity"] * 20)
        with transaction.atomic():
            # The lock's query doubles as authentication, which saves one.
            account = Account.objects.select_for_update().get(token=request.headers["Authorization"])
            status = "OPEN PENDING" if margin <= account.cash_paise - account.blocked_paise else "REJECTED"
            account.blocked_paise += margin
            account.save(update_fields=["blocked_paise"])
            order = Order.objects.create(
                account=account, key=uuid.uuid4().hex, held_paise=margin, status=status, **terms
            )
            Event.objects.create(order=order, status=status)
        return Response({"status": "success", "data": {"order_id": str(order.pk)}})


urlpatterns = [
    path("orders/regular", PlaceOrder.as_view()),
    path("orders", reads.OrderBook.as_view()),
    path("portfolio/positions", reads.Positions.as_view()),
    path("user/margins", reads.Margins.as_view()),
    path("quote", reads.Quotes.as_view()),
]
