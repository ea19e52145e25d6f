"""Models move between apps. Their tables stay as they are."""

import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0001_initial"),
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="StaffLogEntry",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                        ("by", models.TextField()),
                        ("address", models.TextField(blank=True)),
                        ("event", models.TextField()),
                        ("summary", models.TextField(blank=True)),
                        ("subject", models.TextField(blank=True)),
                        ("old", models.JSONField(default=dict)),
                        ("new", models.JSONField(default=dict)),
                        ("note", models.TextField(blank=True)),
                        (
                            "action_id",
                            models.UUIDField(
                                db_index=True, help_text="Of the console's action, if it is about one.", null=True
                            ),
                        ),
                    ],
                    options={
                        "verbose_name_plural": "entries",
                        "db_table": "console_entry",
                        "indexes": [
                            models.Index(fields=["by", "id"], name="entry_by"),
                            models.Index(fields=["subject", "id"], name="entry_subject"),
                        ],
                    },
                ),
            ]
        ),
        # A trigger is named after its model, so this takes the place of the old one.
        pgtrigger.migrations.AddTrigger(
            model_name="stafflogentry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'The staff log is never edited.';",
                    hash="5bcbe217068d46103a907269924d472706e36509",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_829da",
                    table="console_entry",
                    when="BEFORE",
                ),
            ),
        ),
    ]
