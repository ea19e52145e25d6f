"""Models move between apps. Their tables stay as they are."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0002_moved_models"),
        ("risk", "0002_fail_closed"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveField(
                    model_name="withdrawal",
                    name="bank_account",
                ),
                migrations.RemoveField(
                    model_name="payin",
                    name="bank_account",
                ),
                migrations.RemoveField(
                    model_name="withdrawal",
                    name="bank_file",
                ),
                migrations.RemoveField(
                    model_name="withdrawal",
                    name="client",
                ),
                migrations.DeleteModel(
                    name="BankAccount",
                ),
                migrations.DeleteModel(
                    name="PayIn",
                ),
                migrations.DeleteModel(
                    name="BankFile",
                ),
                migrations.DeleteModel(
                    name="Withdrawal",
                ),
            ]
        )
    ]
