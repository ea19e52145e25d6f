"""The Django app of background jobs."""

from django.apps import AppConfig


class JobsConfig(AppConfig):
    name = "console.jobs"
    label = "office"  # its migrations and tables have this name
