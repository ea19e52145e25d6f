from django.urls import path

from marketdata.views import InstrumentsView

urlpatterns = [
    path("instruments", InstrumentsView.as_view()),
    path("instruments/<str:exchange>", InstrumentsView.as_view()),
]
