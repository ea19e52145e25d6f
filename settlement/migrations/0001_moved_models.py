"""Models move between apps. Their tables stay as they are."""

import django.db.models.deletion
import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("backoffice", "0003_debit"),
        ("accounts", "0002_moved_models"),
        ("ledger", "0002_moved_models"),
        ("marketdata", "0001_initial"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Run",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("day", models.DateField(help_text="Empty for every day that is due.", null=True)),
                        (
                            "state",
                            models.TextField(
                                choices=[
                                    ("WAITING", "Waiting"),
                                    ("RUNNING", "Running"),
                                    ("DONE", "Done"),
                                    ("FAILED", "Failed"),
                                ],
                                default="WAITING",
                            ),
                        ),
                        ("summary", models.TextField(default="")),
                        ("asked_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                    ],
                    options={
                        "db_table": "backoffice_run",
                    },
                ),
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
                        (
                            "expiry",
                            models.DateField(help_text="As our instruments have it, if they have the contracts."),
                        ),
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
                    options={
                        "db_table": "backoffice_seriesclose",
                    },
                ),
                migrations.CreateModel(
                    name="SettlementPrice",
                    fields=[
                        (
                            "pk",
                            models.CompositePrimaryKey(
                                "day",
                                "symbol",
                                "exchange",
                                blank=True,
                                editable=False,
                                primary_key=True,
                                serialize=False,
                            ),
                        ),
                        ("day", models.DateField()),
                        ("exchange", models.TextField()),
                        ("symbol", models.TextField()),
                        ("price", models.BigIntegerField()),
                    ],
                    options={
                        "db_table": "reconciliation_settlementprice",
                    },
                ),
                migrations.CreateModel(
                    name="Shortage",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("day", models.DateField(db_index=True)),
                        ("trade_date", models.DateField()),
                        ("client_id", models.TextField()),
                        ("exchange", models.TextField()),
                        ("symbol", models.TextField()),
                        ("quantity", models.BigIntegerField()),
                        ("price", models.BigIntegerField()),
                        ("is_closed_out", models.BooleanField()),
                    ],
                    options={
                        "db_table": "reconciliation_shortage",
                    },
                ),
                migrations.CreateModel(
                    name="Closing",
                    fields=[
                        (
                            "pk",
                            models.CompositePrimaryKey(
                                "client_id", "day", blank=True, editable=False, primary_key=True, serialize=False
                            ),
                        ),
                        ("client_id", models.TextField(db_collation="C")),
                        ("day", models.DateField()),
                        ("is_posted", models.BooleanField(help_text="False while a break holds it back.")),
                        ("version", models.PositiveIntegerField(help_text="How many times it has been posted.")),
                        ("figures", models.TextField(help_text="A `figures.Day`.")),
                        ("workings", models.TextField()),
                        (
                            "awaits_statement",
                            models.BooleanField(
                                default=True, help_text="Its margin statement is to be made, or remade."
                            ),
                        ),
                    ],
                    options={
                        "db_table": "backoffice_closing",
                        "indexes": [
                            models.Index(
                                condition=models.Q(("is_posted", False)), fields=["client_id"], name="closing_held_back"
                            ),
                            models.Index(
                                condition=models.Q(("awaits_statement", True)),
                                fields=["day"],
                                name="closing_awaits_statement",
                            ),
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="OpeningPosition",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("product", models.TextField()),
                        ("quantity", models.BigIntegerField(help_text="Negative when short.")),
                        ("cost_paise", models.PositiveBigIntegerField()),
                        ("acquired_on", models.DateField(null=True)),
                        (
                            "client",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to="accounts.client",
                            ),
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
                        "db_table": "backoffice_openingposition",
                    },
                ),
                migrations.CreateModel(
                    name="StepRun",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("day", models.DateField()),
                        ("name", models.TextField()),
                        (
                            "state",
                            models.TextField(
                                choices=[
                                    ("WAITING", "Waiting"),
                                    ("RUNNING", "Running"),
                                    ("DONE", "Done"),
                                    ("FAILED", "Failed"),
                                ]
                            ),
                        ),
                        ("done", models.PositiveBigIntegerField(default=0)),
                        ("total", models.PositiveBigIntegerField(default=0)),
                        ("summary", models.TextField(default="", help_text="What it did, or why it failed.")),
                        ("started_at", models.DateTimeField()),
                        ("ended_at", models.DateTimeField(null=True)),
                        (
                            "run",
                            models.ForeignKey(
                                help_text="The last to try it.",
                                null=True,
                                on_delete=django.db.models.deletion.SET_NULL,
                                related_name="steps",
                                to="settlement.run",
                            ),
                        ),
                    ],
                    options={
                        "db_table": "backoffice_steprun",
                    },
                ),
                migrations.CreateModel(
                    name="ContractNote",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("number", models.TextField(unique=True)),
                        (
                            "financial_year",
                            models.PositiveSmallIntegerField(help_text="The year in whose April it began."),
                        ),
                        ("serial", models.PositiveBigIntegerField()),
                        ("trade_date", models.DateField(db_index=True)),
                        ("net_paise", models.BigIntegerField(help_text="Positive if it is due to the client.")),
                        ("data", models.TextField()),
                        ("made_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                        (
                            "client",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="contract_notes",
                                to="accounts.client",
                            ),
                        ),
                        (
                            "entry",
                            models.OneToOneField(
                                help_text="None if nothing moved.",
                                null=True,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to="ledger.entry",
                            ),
                        ),
                        (
                            "supersedes",
                            models.OneToOneField(
                                null=True,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="superseded_by",
                                to="settlement.contractnote",
                            ),
                        ),
                    ],
                    options={
                        "db_table": "backoffice_contractnote",
                        "indexes": [models.Index(fields=["client", "trade_date"], name="note_of_client")],
                        "constraints": [
                            models.UniqueConstraint(fields=("financial_year", "serial"), name="note_serial"),
                            models.UniqueConstraint(
                                condition=models.Q(("supersedes", None)),
                                fields=("client", "trade_date"),
                                name="one_first_note",
                            ),
                        ],
                    },
                ),
                migrations.AddConstraint(
                    model_name="openingposition",
                    constraint=models.UniqueConstraint(fields=("client", "instrument"), name="one_opening_position"),
                ),
                migrations.AddConstraint(
                    model_name="steprun",
                    constraint=models.UniqueConstraint(fields=("day", "name"), name="one_state_per_step"),
                ),
            ]
        ),
        # A trigger is named after its model, so this takes the place of the old one.
        pgtrigger.migrations.AddTrigger(
            model_name="contractnote",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'A contract note is never edited: supersede it.';",
                    hash="e7b132a6e11fba3d97b312ecde6b73c282062373",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_5c1e6",
                    table="backoffice_contractnote",
                    when="BEFORE",
                ),
            ),
        ),
    ]
