"""The sandbox's routes: its own under /demo/, and those of Kite's website."""

from django.urls import include, path

from sandbox import control, panel, staff, views, web_login

_demo = [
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
urlpatterns = [
    path("demo/", include(_demo)),
    path("api/login", web_login.PasswordView.as_view()),
    path("api/twofa", web_login.CodeView.as_view()),
    path("connect/finish", web_login.finish),
]
