import django.db.models.deletion
import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="BankLine",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "reference", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("reference", models.TextField()),
                ("day", models.DateField(db_index=True)),
                ("amount_paise", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Bookmark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("trading_date", models.DateField(null=True)),
                ("venue", models.TextField(default="")),
                ("fills_since", models.DateTimeField(null=True)),
                ("swept_order_id", models.BigIntegerField(default=0)),
                ("doubts", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Break",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("UNANSWERED", "The exchange has not answered for five minutes"),
                            ("ORDER_DIFFERS", "An order is otherwise at the exchange"),
                            ("FILL_AWAITED", "The exchange counts a fill for which it has sent no trade"),
                            ("TRADE_DIFFERS", "A trade and the drop copy disagree, or one of them is missing"),
                            ("MISSING_TRADE", "A trade is in the trade file, and missing from our books"),
                            ("EXTRA_TRADE", "A trade is in our books, and not in the trade file"),
                            ("WRONG_CLIENT", "The trade file gives a trade to another client"),
                            ("WRONG_QUANTITY", "The trade file gives a trade another quantity"),
                            ("WRONG_PRICE", "The trade file gives a trade another price"),
                            ("WRONG_CONTRACT", "The trade file gives a trade another instrument or side"),
                            ("POSITION", "A position is otherwise at the clearing house"),
                            ("HOLDING", "A holding is otherwise at the depository"),
                            (
                                "OBLIGATION",
                                "The clearing house counts another amount than our trades and positions give",
                            ),
                            ("BANK", "The bank statement and the ledger disagree"),
                            ("RMS", "The RMS and the ledger disagree"),
                            ("UNBILLED", "A client's day cannot be closed"),
                        ]
                    ),
                ),
                ("subject", models.TextField(db_index=True)),
                ("client_id", models.TextField()),
                ("other_client_id", models.TextField(db_default="")),
                ("ours", models.JSONField(null=True)),
                ("theirs", models.JSONField(null=True)),
                ("day", models.DateField()),
                ("opened_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("closed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Night",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("files", models.JSONField()),
                ("trades", models.BigIntegerField()),
                ("bank_paise", models.BigIntegerField()),
                ("bank_from", models.DateTimeField()),
                ("bank_until", models.DateTimeField()),
                ("reconciled_at", models.DateTimeField(auto_now=True)),
                ("clearing_gap_paise", models.BigIntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Obligation",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "trade_date", "venue", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("trade_date", models.DateField()),
                ("venue", models.TextField()),
                ("settles_on", models.DateField(db_index=True)),
                ("amount_paise", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SettlementPrice",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "day", "symbol", "exchange", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("day", models.DateField()),
                ("exchange", models.TextField()),
                ("symbol", models.TextField()),
                ("price", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Shortage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField(db_index=True)),
                ("trade_date", models.DateField()),
                ("client_id", models.TextField()),
                ("exchange", models.TextField()),
                ("symbol", models.TextField()),
                ("quantity", models.BigIntegerField()),
                ("price", models.BigIntegerField()),
                ("is_closed_out", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="Resolution",
            fields=[
                (
                    "resolved",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="resolution",
                        serialize=False,
                        to="reconciliation.break",
                    ),
                ),
                (
                    "action",
                    models.TextField(
                        choices=[
                            ("book", "Book the missed trade, as of its date"),
                            ("void", "Void the trade"),
                            ("correct", "Give the trade the file's terms"),
                            ("move", "Move the trade to the file's client"),
                            ("accept", "Accept the difference, and change nothing"),
                        ]
                    ),
                ),
                ("order_id", models.BigIntegerField(db_index=True, null=True)),
                ("by", models.TextField()),
                ("approved_by", models.TextField(blank=True)),
                ("reason", models.TextField()),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.AddConstraint(
            model_name="break",
            constraint=models.UniqueConstraint(
                models.F("kind"),
                models.F("subject"),
                condition=models.Q(("closed_at", None)),
                name="one_open_break_per_subject",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="break",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'A break is never deleted.';",
                    hash="adad575c3a340cb153f943dc44e448dda88cbabe",
                    level="STATEMENT",
                    operation="DELETE OR TRUNCATE",
                    pgid="pgtrigger_never_deleted_72ec4",
                    table="reconciliation_break",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="resolution",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'A resolution is never edited.';",
                    hash="b51f385d2249f12df3b997e7aedcac079a9da503",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_1b58e",
                    table="reconciliation_resolution",
                    when="BEFORE",
                ),
            ),
        ),
    ]
