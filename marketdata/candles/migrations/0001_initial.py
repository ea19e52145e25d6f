import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("marketdata", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                ("engine", models.SmallIntegerField(primary_key=True, serialize=False)),
                ("writer", models.TextField(blank=True, help_text="The only recorder that may move it.")),
                ("run", models.BigIntegerField(default=1)),
                ("seq", models.BigIntegerField(default=0)),
                ("market_time_us", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Gap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since_s", models.BigIntegerField()),
                ("until_s", models.BigIntegerField()),
                (
                    "instrument",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty for all.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="marketdata.instrument",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Adjustment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("ex_date", models.DateField()),
                ("old_shares", models.PositiveIntegerField()),
                ("new_shares", models.PositiveIntegerField()),
                (
                    "is_dividend",
                    models.BooleanField(default=False, help_text="If so, quantities were left as they were."),
                ),
                (
                    "instrument",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="marketdata.instrument",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("instrument", "ex_date", "old_shares", "new_shares"), name="candles_adjusted_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Candle",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "instrument",
                        "minutes",
                        "start_s",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("minutes", models.SmallIntegerField()),
                (
                    "source",
                    models.SmallIntegerField(
                        choices=[(0, "Feed"), (1, "File"), (2, "Summed from a file's shorter candles")], default=0
                    ),
                ),
                ("start_s", models.BigIntegerField()),
                ("open", models.BigIntegerField()),
                ("high", models.BigIntegerField()),
                ("low", models.BigIntegerField()),
                ("close", models.BigIntegerField()),
                ("volume", models.BigIntegerField()),
                ("open_interest", models.BigIntegerField()),
                ("previous_close", models.BigIntegerField(default=0, help_text="The day before's; 0 if unknown.")),
                (
                    "instrument",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="marketdata.instrument",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("minutes", 1440)), fields=["start_s"], name="candle_days")
                ],
            },
        ),
    ]
