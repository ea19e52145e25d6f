import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("risk", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CoverProof",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("bank_paise", models.BigIntegerField(help_text="The statement's closing balance.")),
                (
                    "clearing_paise",
                    models.BigIntegerField(help_text="Obligations yet to settle; positive if they are due to us."),
                ),
                ("credit_paise", models.BigIntegerField(help_text="The balances of the clients who are in credit.")),
                ("in_transit_paise", models.BigIntegerField(help_text="Withdrawals that the bank has yet to pay.")),
                ("debit_paise", models.BigIntegerField(help_text="What the other clients owe. It counts for nothing.")),
                (
                    "files",
                    models.JSONField(
                        help_text="The SHA-256 of each file that the bank's and the clearing figures come from."
                    ),
                ),
                ("balances_name", models.TextField(help_text="Every client's balance, in the default storage.")),
                ("balances_sha256", models.CharField(max_length=64)),
                ("made_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="IdleReturn",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("DUE", "Due"),
                            ("ASKED", "Asked"),
                            ("RETURNED", "Returned"),
                            ("RETAINED", "Retained"),
                            ("NO_BANK_ACCOUNT", "No Bank Account"),
                        ],
                        default="DUE",
                    ),
                ),
                ("amount_paise", models.PositiveBigIntegerField(default=0)),
                ("retained_paise", models.PositiveBigIntegerField(default=0)),
                ("reference", models.TextField(blank=True, help_text="The withdrawal's.")),
                (
                    "bank_account",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="risk.bankaccount",
                    ),
                ),
                (
                    "client",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.client",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("day", "client"), name="one_idle_return")],
            },
        ),
        migrations.CreateModel(
            name="MarginStatement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField(db_index=True)),
                ("cash", models.BigIntegerField()),
                ("collateral", models.BigIntegerField()),
                ("span", models.BigIntegerField()),
                ("exposure", models.BigIntegerField()),
                ("other", models.BigIntegerField(help_text="Margin on shares, and expiry-day and delivery margins.")),
                ("peak_required", models.BigIntegerField(null=True)),
                ("peak_funds", models.BigIntegerField(null=True)),
                ("shortfall", models.BigIntegerField(help_text="The worse of the peak's and the day's end's.")),
                (
                    "days_running",
                    models.PositiveSmallIntegerField(help_text="Trading days of shortfall in a row, with this one."),
                ),
                ("penalty", models.BigIntegerField(help_text="What the clearing corporation's rules would levy.")),
                (
                    "client",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.client",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("shortfall__gt", 0)), fields=["day"], name="margin_shortfall")
                ],
                "constraints": [models.UniqueConstraint(fields=("client", "day"), name="one_margin_statement")],
            },
        ),
    ]
