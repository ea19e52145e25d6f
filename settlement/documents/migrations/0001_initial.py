import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("backoffice", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="NoteDocument",
            fields=[
                (
                    "note",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="document",
                        serialize=False,
                        to="backoffice.contractnote",
                    ),
                ),
                ("name", models.TextField(help_text="In the default storage.")),
                ("sha256", models.CharField(max_length=64)),
                ("mailed_to", models.TextField(blank=True)),
                ("issued_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "is_checkpoint",
                    models.BooleanField(default=False, help_text="Every earlier note has its document too."),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("is_checkpoint", True)), fields=["note"], name="document_checkpoint"
                    )
                ],
            },
        ),
    ]
