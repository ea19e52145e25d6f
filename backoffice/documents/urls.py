from django.urls import path, re_path

from backoffice.documents import api

urlpatterns = [
    path("contract-notes", api.NotesView.as_view()),
    re_path(r"^contract-notes/(?P<note_id>[0-9]{1,18})\.pdf\Z", api.NoteView.as_view()),
]
