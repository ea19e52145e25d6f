from django.urls import path

from kite.openapi import views

urlpatterns = [
    path("openapi.json", views.DocumentView.as_view()),
    path("docs", views.PageView.as_view()),
]
