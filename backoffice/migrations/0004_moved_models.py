"""Models move between apps. Their tables stay as they are."""

import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("office", "0001_initial"),
        ("backoffice", "0003_debit"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="ImportedBook",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("digest", models.TextField(help_text="Of its files.", unique=True)),
                        ("totals", models.JSONField()),
                        ("by", models.TextField()),
                        ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                    ],
                    options={
                        "db_table": "office_importedbook",
                    },
                ),
                migrations.DeleteModel(
                    name="Closing",
                ),
                migrations.RemoveField(
                    model_name="contractnote",
                    name="client",
                ),
                migrations.RemoveField(
                    model_name="contractnote",
                    name="entry",
                ),
                migrations.RemoveField(
                    model_name="contractnote",
                    name="supersedes",
                ),
                migrations.RemoveField(
                    model_name="openingposition",
                    name="client",
                ),
                migrations.RemoveField(
                    model_name="openingposition",
                    name="instrument",
                ),
                migrations.RemoveField(
                    model_name="steprun",
                    name="run",
                ),
                migrations.DeleteModel(
                    name="SeriesClose",
                ),
            ]
        ),
        # A trigger is named after its model, so this takes the place of the old one.
        pgtrigger.migrations.AddTrigger(
            model_name="importedbook",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'The record of an import is never edited.';",
                    hash="1163fb426781c1a033246840e0ada1d88b942c10",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_d6942",
                    table="office_importedbook",
                    when="BEFORE",
                ),
            ),
        ),
    ]
