from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("risk", "0008_moved_contracts")]

    operations = [
        migrations.AddField(
            model_name="payin",
            name="credited_on",
            field=models.DateField(help_text="The date of its ledger entry.", null=True),
        ),
    ]
