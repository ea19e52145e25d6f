from django.urls import path

from marketdata import chain, search
from marketdata.watchlists import api

urlpatterns = [
    path("watchlists", api.WatchlistsView.as_view()),
    path("watchlists/<int:watchlist_id>", api.WatchlistView.as_view()),
    path("watchlists/<int:watchlist_id>/items", api.ItemsView.as_view()),
    path("instruments/search", search.SearchView.as_view()),
    path("instruments/lookup", search.LookupView.as_view()),
    path("option-chain", chain.UnderlyingsView.as_view()),
    path("option-chain/<str:exchange>/<str:name>", chain.ChainView.as_view()),
]
