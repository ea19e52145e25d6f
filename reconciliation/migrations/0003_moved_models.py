"""Models move between apps. Their tables stay as they are."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("reconciliation", "0002_disputes_and_restores"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.DeleteModel(
                    name="SettlementPrice",
                ),
                migrations.DeleteModel(
                    name="Shortage",
                ),
            ]
        )
    ]
