from django.apps import AppConfig


class OfficeConfig(AppConfig):
    name = "console.backoffice"
    label = "office"
