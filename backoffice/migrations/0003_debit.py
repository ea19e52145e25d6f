from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("backoffice", "0002_series_close"),
    ]

    operations = [
        migrations.CreateModel(
            name="Debit",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "day", "client_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("day", models.DateField()),
                ("client_id", models.TextField(db_collation="C")),
                ("paise", models.PositiveBigIntegerField()),
                (
                    "fresh_paise",
                    models.PositiveBigIntegerField(
                        help_text="The part beyond the night before's debit and its interest."
                    ),
                ),
            ],
        ),
        # Otherwise the next run would go back for the new step of every day that has ever closed.
        migrations.RunSQL(
            """
            INSERT INTO backoffice_steprun (day, name, state, done, total, summary, started_at, ended_at)
            SELECT day, 'list_debits', state, 0, 0, 'None is on record.', ended_at, ended_at FROM backoffice_steprun
            WHERE name = 'settle' AND state = 'DONE' AND day < (SELECT max(day) FROM backoffice_steprun)
            """,
            "DELETE FROM backoffice_steprun WHERE name = 'list_debits'",
        ),
    ]
