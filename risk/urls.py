from django.urls import path

from risk.api import OrderChargesView

urlpatterns = [path("charges/orders", OrderChargesView.as_view())]
