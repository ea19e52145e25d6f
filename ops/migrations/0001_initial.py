from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Minute",
            fields=[
                ("at", models.DateTimeField(primary_key=True, serialize=False)),
                ("open_s", models.IntegerField(default=0)),
                ("stopped_s", models.IntegerField(default=0)),
                ("stale_s", models.IntegerField(default=0)),
                ("orders", models.IntegerField(default=0)),
                ("placement", models.JSONField(default=dict)),
                ("acknowledgement", models.JSONField(default=dict)),
                ("oldest_unknown_s", models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Second",
            fields=[
                ("at", models.BigIntegerField(primary_key=True, serialize=False)),
                ("reading", models.JSONField()),
                ("happenings", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("started_at", models.DateTimeField()),
                ("last_trouble_at", models.DateTimeField()),
                ("opened_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("causes", models.JSONField(default=dict)),
                ("timeline", models.JSONField(default=list)),
                ("clients", models.JSONField(default=list)),
                (
                    "reported_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="reported to the exchanges at"),
                ),
                ("root_cause", models.TextField(blank=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.Value(True), condition=models.Q(("ended_at", None)), name="one_spell_at_a_time"
                    )
                ],
            },
        ),
    ]
