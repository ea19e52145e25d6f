"""Models move between apps. Their tables stay as they are."""

import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import accounts.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_moved_models"),
        ("ledger", "0001_initial"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="BankFile",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("made_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                    ],
                    options={
                        "db_table": "risk_bankfile",
                    },
                ),
                migrations.CreateModel(
                    name="BankAccount",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("ifsc", models.CharField(max_length=11, verbose_name="IFSC")),
                        ("number", accounts.encryption.EncryptedField()),
                        ("verified_at", models.DateTimeField(blank=True, null=True)),
                        (
                            "client",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="bank_accounts",
                                to="accounts.client",
                            ),
                        ),
                    ],
                    options={
                        "db_table": "risk_bankaccount",
                    },
                ),
                migrations.CreateModel(
                    name="PayIn",
                    fields=[
                        ("payment_id", models.TextField(primary_key=True, serialize=False)),
                        ("client_id", models.TextField(db_index=True)),
                        ("amount_paise", models.PositiveBigIntegerField()),
                        ("method", models.TextField()),
                        ("received_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                        ("credited_on", models.DateField(help_text="The date of its ledger entry.", null=True)),
                        (
                            "bank_account",
                            models.ForeignKey(
                                help_text="Empty if it was refused.",
                                null=True,
                                on_delete=django.db.models.deletion.PROTECT,
                                to="ledger.bankaccount",
                            ),
                        ),
                    ],
                    options={
                        "db_table": "risk_payin",
                    },
                ),
                migrations.CreateModel(
                    name="Withdrawal",
                    fields=[
                        ("reference", models.TextField(primary_key=True, serialize=False)),
                        ("amount_paise", models.PositiveBigIntegerField()),
                        (
                            "state",
                            models.TextField(
                                choices=[
                                    ("BLOCKED", "Blocked"),
                                    ("SENT", "Sent"),
                                    ("PAID", "Paid"),
                                    ("BOUNCED", "Bounced"),
                                    ("CANCELLED", "Cancelled"),
                                ],
                                db_default="BLOCKED",
                            ),
                        ),
                        (
                            "reason",
                            models.TextField(
                                db_default="", help_text="Why it bounced, was cancelled, or is held back."
                            ),
                        ),
                        (
                            "requested_at",
                            models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), db_index=True),
                        ),
                        ("approved_by", models.TextField(db_default="", help_text="No bank file takes it until then.")),
                        (
                            "bank_account",
                            models.ForeignKey(
                                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="ledger.bankaccount"
                            ),
                        ),
                        (
                            "bank_file",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="withdrawals",
                                to="ledger.bankfile",
                            ),
                        ),
                        (
                            "client",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.client"
                            ),
                        ),
                    ],
                    options={
                        "db_table": "risk_withdrawal",
                        "indexes": [
                            models.Index(
                                condition=models.Q(("state__in", ["BLOCKED", "SENT"])),
                                fields=["state", "requested_at"],
                                name="withdrawal_open",
                            )
                        ],
                        "constraints": [
                            models.CheckConstraint(
                                condition=models.Q(
                                    models.Q(("bank_file", None), ("state__in", ["BLOCKED", "CANCELLED"])),
                                    models.Q(("bank_file__isnull", False), ("state__in", ["SENT", "PAID", "BOUNCED"])),
                                    _connector="OR",
                                ),
                                name="withdrawal_leaves_by_a_file",
                            )
                        ],
                    },
                ),
            ]
        )
    ]
