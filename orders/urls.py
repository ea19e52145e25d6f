"""URLs for the calculators, holdings authorisation and risk status."""

from django.urls import path

from ledger.charges.api import OrderChargesView
from orders import selectors
from orders.api import authorisation, calculators, risk_status

_AUTHORISE = "connect/portfolio/authorise/holdings/<slug:api_key>/<slug:request_id>"

urlpatterns = [
    path("charges/orders", OrderChargesView.as_view(), {"trading_date": selectors.trading_date}),
    path("instruments/trigger_range/<str:side>", calculators.TriggerRangeView.as_view()),
    path("margins/orders", calculators.OrderMarginsView.as_view()),
    path("margins/basket", calculators.BasketMarginsView.as_view()),
    path("portfolio/holdings/authorise", authorisation.AuthoriseView.as_view()),
    path(_AUTHORISE, authorisation.page),
    path(f"{_AUTHORISE}/finish", authorisation.finish),
    path("user/risk", risk_status.RiskView.as_view()),
]
