"""The routes for reports and contract notes."""

from django.urls import path, re_path

from backoffice.reports import api, notes_api

urlpatterns = [
    re_path(rf"^reports/(?P<name>{'|'.join(api.REPORTS)})(?:\.(?P<ending>csv|xlsx))?\Z", api.ReportView.as_view()),
    path("contract-notes", notes_api.NotesView.as_view()),
    re_path(r"^contract-notes/(?P<note_id>[0-9]{1,18})\.pdf\Z", notes_api.NoteView.as_view()),
]
