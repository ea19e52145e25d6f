from django.urls import re_path
from django.views.generic import RedirectView

from dashboard import views

urlpatterns = [
    re_path(r"^(?:app)?$", RedirectView.as_view(url="/app/")),
    re_path(r"^app/", views.terminal),
]
