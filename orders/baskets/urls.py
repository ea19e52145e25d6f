"""URLs for saved baskets."""

from django.urls import path

from orders.baskets import api

urlpatterns = [
    path("baskets", api.BasketsView.as_view()),
    path("baskets/<int:basket_id>", api.BasketView.as_view()),
]
