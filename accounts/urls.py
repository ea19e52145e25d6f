from django.urls import path

from accounts import api, login_page

urlpatterns = [
    path("connect/login", login_page.login),
    path("session/token", api.SessionView.as_view()),
    path("user/profile", api.ProfileView.as_view()),
]
