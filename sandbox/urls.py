from django.urls import path

from sandbox import control, views

urlpatterns = [
    path("logged-in", views.logged_in),
    path("catch-up", views.ControlView.as_view(), {"act": control.catch_up}),
    path("reset", views.ControlView.as_view(), {"act": control.reset}),
    path("bank/pay-in", views.PayInView.as_view()),
]
