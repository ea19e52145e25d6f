"""The sandbox's routes, under /demo/."""

from django.urls import path

from sandbox import control, panel, staff, views

urlpatterns = [
    path("logged-in", views.logged_in),
    path("catch-up", views.ControlView.as_view(), {"act": control.catch_up_and_close}),
    path("reset", views.ControlView.as_view(), {"act": control.reset}),
    path("bank/pay-in", views.PayInView.as_view()),
    path("staff", staff.choose),
    path("clients", panel.ClientsView.as_view()),
    path("sign-in", panel.SignInView.as_view()),
    path("market", panel.MarketView.as_view()),
    path("market/<str:name>", panel.MarketControlView.as_view()),
]
