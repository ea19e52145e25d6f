"""The routes for notifications."""

from django.urls import path

from notifications import api

urlpatterns = [
    path("notifications", api.NotificationsView.as_view()),
    path("notifications/read", api.ReadView.as_view()),
    path("notifications/preferences", api.PreferencesView.as_view()),
]
