"""The URLs of the watchlist routes."""

from django.urls import path

from marketdata.watchlists import api

urlpatterns = [
    path("watchlists", api.WatchlistsView.as_view()),
    path("watchlists/<int:watchlist_id>", api.WatchlistView.as_view()),
    path("watchlists/<int:watchlist_id>/items", api.ItemsView.as_view()),
]
