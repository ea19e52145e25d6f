from django.urls import path

from orders import selectors
from orders.api import accounts, calculators
from risk.api import OrderChargesView

urlpatterns = [
    path("charges/orders", OrderChargesView.as_view(), {"trading_date": selectors.trading_date}),
    path("instruments/trigger_range/<str:side>", calculators.TriggerRangeView.as_view()),
    path("margins/orders", calculators.OrderMarginsView.as_view()),
    path("margins/basket", calculators.BasketMarginsView.as_view()),
    path("user/risk", accounts.RiskView.as_view()),
]
