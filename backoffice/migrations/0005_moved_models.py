"""Models move between apps. Their tables stay as they are."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("backoffice", "0004_moved_models"),
        ("documents", "0002_moved_models"),
    ]

    operations = [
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
        )
    ]
