from django.urls import re_path

from backoffice.reports import api

urlpatterns = [
    re_path(rf"^reports/(?P<name>{'|'.join(api.REPORTS)})(?:\.(?P<ending>csv|xlsx))?\Z", api.ReportView.as_view()),
]
