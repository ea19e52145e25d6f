"""Models move between apps. Their tables stay as they are."""

import pgtrigger.migrations
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("backoffice", "0004_moved_models"),
        ("documents", "0002_moved_models"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(model_name="contractnote", name="append_only"),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.DeleteModel(
                    name="ContractNote",
                ),
                migrations.DeleteModel(
                    name="OpeningPosition",
                ),
                migrations.DeleteModel(
                    name="Run",
                ),
                migrations.DeleteModel(
                    name="StepRun",
                ),
            ]
        ),
    ]
