"""The Celery application. Import it only where it is needed, because it slows a process's start."""

from celery import Celery

app = Celery("kite")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
