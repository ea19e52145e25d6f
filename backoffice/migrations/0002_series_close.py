from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("backoffice", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SeriesClose",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "underlying",
                        "expiry",
                        "exchange",
                        "is_option",
                        "day",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("underlying", models.TextField()),
                ("expiry", models.DateField(help_text="As our instruments have it, if they have the contracts.")),
                ("exchange", models.TextField()),
                ("is_option", models.BooleanField()),
                ("day", models.DateField()),
                ("is_final", models.BooleanField(help_text="They expired on this day.")),
                (
                    "price",
                    models.BigIntegerField(
                        help_text="In points: the future's, or the options' underlying's. 0 if not given."
                    ),
                ),
            ],
        ),
    ]
