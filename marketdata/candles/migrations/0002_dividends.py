from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("candles", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="adjustment",
            name="is_dividend",
            field=models.BooleanField(default=False, help_text="If so, quantities were left as they were."),
        ),
    ]
