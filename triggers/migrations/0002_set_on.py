from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("triggers", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="trigger",
            name="set_on",
            field=models.DateField(help_text="The trading date on which the client last gave its terms.", null=True),
        ),
        migrations.AlterField(
            model_name="trigger",
            name="reason",
            field=models.TextField(
                db_default="", help_text="Why the broker ended it or, while it is active, holds it."
            ),
        ),
    ]
