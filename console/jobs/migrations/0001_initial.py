import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ImportedBook",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.TextField(help_text="Of its files.", unique=True)),
                ("totals", models.JSONField()),
                ("by", models.TextField()),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("check_book", "Dry run of a book"),
                            ("import_book", "Import of a book"),
                            ("invite", "Invitations"),
                            ("load", "Load of a reference file"),
                            ("verify_archive", "Check of the archive"),
                        ]
                    ),
                ),
                ("by", models.TextField()),
                ("terms", models.JSONField(default=dict)),
                (
                    "files",
                    models.JSONField(
                        default=dict, help_text="By its part: each one's name, place in storage and SHA-256."
                    ),
                ),
                ("has_files", models.BooleanField(default=False, help_text="False once they have been deleted.")),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("WAITING", "Waiting"),
                            ("RUNNING", "Running"),
                            ("DONE", "Done"),
                            ("FAILED", "Failed"),
                        ],
                        default="WAITING",
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("summary", models.TextField(default="", help_text="What it is doing, what it did, or why it failed.")),
                ("details", models.JSONField(default=list, help_text="Blocks of a page.")),
                ("asked_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("ended_at", models.DateTimeField(null=True)),
            ],
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="importedbook",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'The record of an import is never edited.';",
                    hash="3b745967776b86cc556e8753d8bce005e5a798fb",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_a7977",
                    table="office_importedbook",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("ended_at", None), ("has_files", True), _connector="OR"),
                fields=["id"],
                name="job_needs_care",
            ),
        ),
    ]
