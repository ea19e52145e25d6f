import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("topic", models.TextField()),
                ("stream", models.TextField()),
                ("payload", models.JSONField()),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "state",
                    models.TextField(
                        choices=[("PENDING", "Pending"), ("DELIVERED", "Delivered"), ("ABANDONED", "Abandoned")],
                        db_default="PENDING",
                    ),
                ),
                ("failures", models.IntegerField(db_default=0)),
                ("last_error", models.TextField(db_default="")),
                ("due_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("in_slow_lane", models.BooleanField(db_default=False)),
                ("finished_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "PENDING")),
                        fields=["topic", "stream", "id"],
                        name="outbox_pending",
                    ),
                    models.Index(
                        condition=models.Q(("state", "DELIVERED")), fields=["finished_at"], name="outbox_delivered"
                    ),
                    models.Index(condition=models.Q(("state", "ABANDONED")), fields=["id"], name="outbox_abandoned"),
                ],
            },
        ),
    ]
