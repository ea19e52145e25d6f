from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reconciliation", "0002_nights"),
    ]

    operations = [
        migrations.AddField(
            model_name="night",
            name="clearing_gap_paise",
            field=models.BigIntegerField(null=True),
        ),
    ]
