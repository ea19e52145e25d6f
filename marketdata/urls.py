"""The URLs of instrument, search and option chain routes."""

from django.urls import path

from marketdata import chain, search
from marketdata.views import InstrumentsView, JsonInstrumentsView

urlpatterns = [
    path("instruments/search", search.SearchView.as_view()),
    path("instruments/lookup", search.LookupView.as_view()),
    path("option-chain", chain.UnderlyingsView.as_view()),
    path("option-chain/<str:exchange>/<str:name>", chain.ChainView.as_view()),
    path("instruments", InstrumentsView.as_view()),
    path("instruments.json", JsonInstrumentsView.as_view()),
    path("instruments/<str:exchange>", InstrumentsView.as_view()),
]
