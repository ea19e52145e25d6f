"""The Django app of monitoring and incidents."""

from django.apps import AppConfig


class OpsConfig(AppConfig):
    name = "ops"
    label = "board"  # its migrations and tables have this name
