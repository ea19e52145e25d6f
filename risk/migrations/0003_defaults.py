from django.apps.registry import Apps
from django.db import migrations

from marketdata.dated import install_defaults


def install(apps: Apps, schema_editor: object) -> None:
    for app_label in ("marketdata", "ledger", "risk"):
        install_defaults(apps, app_label)


class Migration(migrations.Migration):
    dependencies = [("marketdata", "0002_rates"), ("ledger", "0002_rates"), ("risk", "0002_limits_and_funds")]
    operations = [migrations.RunPython(install, migrations.RunPython.noop)]
