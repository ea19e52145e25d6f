import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

# The RMS records how far market time is from real time, which outside a sandbox is no distance.
MARKET_DATE = """
CREATE FUNCTION ledger_market_date() RETURNS date LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        now() AT TIME ZONE 'Asia/Kolkata'
        + coalesce((SELECT max(clock_offset_us) FROM orders_partition), 0) * interval '1 microsecond'
    )::date;
END $$
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("marketdata", "0001_initial"),
    ]

    operations = [
        migrations.RunSQL(MARKET_DATE, "DROP FUNCTION ledger_market_date"),
        migrations.CreateModel(
            name="ChargeGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("exchange", models.TextField()),
                ("name", models.TextField(help_text="A share's symbol, or a derivative's underlying.")),
                ("group", models.TextField(blank=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ClientPlan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("plan", models.TextField(default="standard")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField(unique=True)),
                ("narration", models.TextField()),
                ("posted_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "dated",
                    models.DateField(
                        db_default=models.Func(function="ledger_market_date"), help_text="By market time."
                    ),
                ),
                ("transaction_id", models.BigIntegerField(db_default=models.Func(function="txid_current"))),
            ],
        ),
        migrations.CreateModel(
            name="Leg",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "book",
                    models.TextField(
                        choices=[
                            ("CLIENT", "What the broker holds for a client"),
                            ("BANK", "Clients' money at the bank"),
                            ("DEPOSITORY", "Clients' securities at the depository"),
                            ("INCOME", "What the broker has earned"),
                            ("CLEARING", "Owed to the clearing corporations"),
                            ("LEVIES", "Taxes and fees collected for others"),
                            ("MTF", "Shares held for MTF clients, and what they cost"),
                            ("CAPITAL", "The broker's own money, put in with clients'"),
                            ("ISSUERS", "Due from companies for fractions of shares"),
                        ]
                    ),
                ),
                ("amount", models.BigIntegerField()),
                ("cost_paise", models.BigIntegerField(default=0)),
                ("sequence", models.BigIntegerField(null=True)),
                ("balance_after", models.BigIntegerField(null=True)),
                (
                    "acquired_on",
                    models.DateField(help_text="Of a holding that the client brought, if it is known.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Levy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                (
                    "name",
                    models.TextField(
                        choices=[
                            ("tax", "tax"),
                            ("exchange", "exchange"),
                            ("sebi", "sebi"),
                            ("stamp", "stamp"),
                            ("gst", "gst"),
                        ]
                    ),
                ),
                (
                    "segment",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("delivery", "delivery"),
                            ("intraday", "intraday"),
                            ("futures", "futures"),
                            ("options", "options"),
                            ("currency_futures", "currency_futures"),
                            ("currency_options", "currency_options"),
                            ("commodity_futures", "commodity_futures"),
                            ("commodity_options", "commodity_options"),
                            ("exercise", "exercise"),
                            ("physical", "physical"),
                        ],
                    ),
                ),
                ("exchange", models.TextField(blank=True)),
                ("group", models.TextField(blank=True)),
                ("buy_percent", models.DecimalField(decimal_places=7, max_digits=10)),
                ("sell_percent", models.DecimalField(decimal_places=7, max_digits=10)),
            ],
            options={
                "verbose_name_plural": "levies",
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Balance",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "book",
                    models.TextField(
                        choices=[
                            ("CLIENT", "What the broker holds for a client"),
                            ("BANK", "Clients' money at the bank"),
                            ("DEPOSITORY", "Clients' securities at the depository"),
                            ("INCOME", "What the broker has earned"),
                            ("CLEARING", "Owed to the clearing corporations"),
                            ("LEVIES", "Taxes and fees collected for others"),
                            ("MTF", "Shares held for MTF clients, and what they cost"),
                            ("CAPITAL", "The broker's own money, put in with clients'"),
                            ("ISSUERS", "Due from companies for fractions of shares"),
                        ]
                    ),
                ),
                ("amount", models.BigIntegerField()),
                ("cost_paise", models.BigIntegerField(default=0)),
                (
                    "client",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.client",
                    ),
                ),
                (
                    "instrument",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="marketdata.instrument",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="BrokerageRate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("plan", models.TextField()),
                (
                    "item",
                    models.TextField(
                        choices=[
                            ("delivery", "delivery"),
                            ("intraday", "intraday"),
                            ("futures", "futures"),
                            ("options", "options"),
                            ("currency_futures", "currency_futures"),
                            ("currency_options", "currency_options"),
                            ("commodity_futures", "commodity_futures"),
                            ("commodity_options", "commodity_options"),
                            ("exercise", "exercise"),
                            ("physical", "physical"),
                            ("dp", "dp"),
                            ("square_off", "square_off"),
                            ("pledge", "pledge"),
                            ("netted_delivery", "netted_delivery"),
                            ("debit_interest", "debit_interest"),
                        ]
                    ),
                ),
                ("percent", models.DecimalField(blank=True, decimal_places=7, max_digits=10, null=True)),
                ("flat_rupees", models.DecimalField(blank=True, decimal_places=2, max_digits=8, null=True)),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("plan", "item", "since"), name="ledger_brokeragerate_key"),
                    models.CheckConstraint(
                        condition=models.Q(("percent__range", (0, 100))), name="ledger_brokeragerate_percent"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("flat_rupees__range", (0, 100000))), name="ledger_brokeragerate_flat_rupees"
                    ),
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="brokeragerate",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="6951b49187e570c45c68a8a361b56f282225c985",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_60f27",
                    table="ledger_brokeragerate",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="chargegroup",
            constraint=models.UniqueConstraint(fields=("name", "exchange", "since"), name="ledger_chargegroup_key"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="chargegroup",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="86f7a2c7437d06a6bb6afd5106d2bb04315cacc9",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_e969c",
                    table="ledger_chargegroup",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddField(
            model_name="clientplan",
            name="client",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.client"
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=django.contrib.postgres.indexes.BrinIndex(fields=["posted_at"], name="entry_posted"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=django.contrib.postgres.indexes.BrinIndex(fields=["dated"], name="entry_dated"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="entry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'The ledger is never edited: post a reversal.';",
                    hash="111253af979eb5c147091320dc547a3445377ac7",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_af900",
                    table="ledger_entry",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="entry",
            trigger=pgtrigger.compiler.Trigger(
                name="has_legs",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n        IF NOT EXISTS (SELECT FROM ledger_leg WHERE entry_id = NEW.id) THEN\n            RAISE check_violation USING MESSAGE = 'Entry ' || NEW.key || ' has no legs.';\n        END IF;\n        RETURN NULL;\n        ",
                    hash="61d601812dcb26d90d672d2ad9562ee2b39e0c0f",
                    operation="INSERT",
                    pgid="pgtrigger_has_legs_c12b2",
                    table="ledger_entry",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddField(
            model_name="leg",
            name="client",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="accounts.client",
            ),
        ),
        migrations.AddField(
            model_name="leg",
            name="entry",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="legs", to="ledger.entry"
            ),
        ),
        migrations.AddField(
            model_name="leg",
            name="instrument",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="marketdata.instrument"
            ),
        ),
        migrations.AddConstraint(
            model_name="levy",
            constraint=models.UniqueConstraint(
                fields=("name", "segment", "exchange", "group", "since"), name="ledger_levy_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="levy",
            constraint=models.CheckConstraint(
                condition=models.Q(("buy_percent__range", (0, 100))), name="ledger_levy_buy_percent"
            ),
        ),
        migrations.AddConstraint(
            model_name="levy",
            constraint=models.CheckConstraint(
                condition=models.Q(("sell_percent__range", (0, 100))), name="ledger_levy_sell_percent"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="levy",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="163003e62c79902410eafd6b817dcd408d03099d",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_3ef44",
                    table="ledger_levy",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="balance",
            index=models.Index(
                models.F("book"),
                django.db.models.functions.comparison.Coalesce("instrument", 0),
                condition=models.Q(("client__isnull", True)),
                name="house_balance",
            ),
        ),
        migrations.AddConstraint(
            model_name="balance",
            constraint=models.UniqueConstraint(
                models.F("client"),
                models.F("book"),
                django.db.models.functions.comparison.Coalesce("instrument", 0),
                condition=models.Q(("client__isnull", False)),
                name="client_balance",
            ),
        ),
        migrations.AddConstraint(
            model_name="balance",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("client__isnull", False), ("instrument__isnull", False), _negated=True),
                    models.Q(("amount__gt", 0), ("cost_paise__gte", 0)),
                    models.Q(("amount", 0), ("cost_paise", 0)),
                    _connector="OR",
                ),
                name="holding_is_possible",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="balance",
            trigger=pgtrigger.compiler.Trigger(
                name="written_only_by_legs",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (pg_trigger_depth() = 0)",
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'A balance changes only by an entry.';",
                    hash="2172941b18594cfdd8b463d7089433a5e130267b",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_written_only_by_legs_f9a61",
                    table="ledger_balance",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="clientplan",
            constraint=models.UniqueConstraint(fields=("client", "since"), name="ledger_clientplan_key"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="clientplan",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="cc638b3234981478f47d91ef828d680ce3400008",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_8de84",
                    table="ledger_clientplan",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="leg",
            index=models.Index(fields=["entry", "id"], name="leg_of_entry"),
        ),
        migrations.AddConstraint(
            model_name="leg",
            constraint=models.UniqueConstraint(fields=("client", "sequence"), name="leg_sequence"),
        ),
        migrations.AddConstraint(
            model_name="leg",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount", 0), _negated=True), name="leg_moves_something"
            ),
        ),
        migrations.AddConstraint(
            model_name="leg",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("cost_paise", 0),
                    models.Q(("client__isnull", False), ("instrument__isnull", False)),
                    _connector="OR",
                ),
                name="leg_cost_is_of_a_holding",
            ),
        ),
        migrations.AddConstraint(
            model_name="leg",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("book", "CLIENT"), ("client__isnull", False)),
                    models.Q(
                        (
                            "book__in",
                            ["BANK", "DEPOSITORY", "INCOME", "CLEARING", "LEVIES", "MTF", "CAPITAL", "ISSUERS"],
                        ),
                        ("client__isnull", True),
                    ),
                    _connector="OR",
                ),
                name="leg_book_matches_client",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="leg",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'The ledger is never edited: post a reversal.';",
                    hash="9e3872811b37259a9af8a0a079ac4a596f6e59bd",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_832c4",
                    table="ledger_leg",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="leg",
            trigger=pgtrigger.compiler.Trigger(
                name="balanced",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n        IF NEW.id = (SELECT id FROM ledger_leg WHERE entry_id = NEW.entry_id ORDER BY id DESC LIMIT 1) THEN\n            IF EXISTS (\n                SELECT FROM ledger_leg WHERE entry_id = NEW.entry_id\n                GROUP BY coalesce(instrument_id, 0) HAVING sum(amount) <> 0\n            ) THEN\n                RAISE check_violation USING MESSAGE = 'Entry ' || NEW.entry_id || ' does not balance.';\n            END IF;\n        END IF;\n        RETURN NULL;\n        ",
                    hash="23649b90b996491f86bc1815c4a954cc76a3f904",
                    operation="INSERT",
                    pgid="pgtrigger_balanced_250c9",
                    table="ledger_leg",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="leg",
            trigger=pgtrigger.compiler.Trigger(
                name="keep_balances",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    declare="DECLARE row_id bigint; total bigint;",
                    func="\n        IF NOT EXISTS (SELECT FROM ledger_entry WHERE id = NEW.entry_id AND transaction_id = txid_current()) THEN\n            RAISE integrity_constraint_violation USING MESSAGE = 'A leg cannot be added to an earlier entry.';\n        END IF;\n\n        IF NEW.client_id IS NULL THEN\n            NEW.balance_after := NULL;\n            RETURN NEW;\n        END IF;\n\n        PERFORM FROM accounts_client WHERE id = NEW.client_id FOR NO KEY UPDATE;\n        SELECT coalesce(max(sequence), 0) + 1 INTO NEW.sequence FROM ledger_leg WHERE client_id = NEW.client_id;\n        SELECT id INTO row_id FROM ledger_balance\n        WHERE client_id = NEW.client_id AND book = NEW.book\n        AND coalesce(instrument_id, 0) = coalesce(NEW.instrument_id, 0);\n        PERFORM pg_notify('ledger_posted', NEW.client_id);\n\n        IF row_id IS NULL THEN\n            INSERT INTO ledger_balance (book, client_id, instrument_id, amount, cost_paise)\n            VALUES (NEW.book, NEW.client_id, NEW.instrument_id, NEW.amount, NEW.cost_paise)\n            RETURNING amount INTO total;\n        ELSE\n            UPDATE ledger_balance SET amount = amount + NEW.amount, cost_paise = cost_paise + NEW.cost_paise\n            WHERE id = row_id RETURNING amount INTO total;\n        END IF;\n        NEW.balance_after := total;\n        RETURN NEW;\n        ",
                    hash="eaab173b422e6577c2f330aaf429e55637ca63cd",
                    operation="INSERT",
                    pgid="pgtrigger_keep_balances_11eba",
                    table="ledger_leg",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="leg",
            trigger=pgtrigger.compiler.Trigger(
                name="keep_house_balances",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    declare="DECLARE moved record;",
                    func="\n        FOR moved IN\n            SELECT book, instrument_id, sum(amount) AS amount FROM legs WHERE client_id IS NULL GROUP BY 1, 2\n        LOOP\n            UPDATE ledger_balance SET amount = amount + moved.amount WHERE id = (\n                SELECT id FROM ledger_balance WHERE client_id IS NULL AND book = moved.book\n                AND coalesce(instrument_id, 0) = coalesce(moved.instrument_id, 0) LIMIT 1 FOR UPDATE SKIP LOCKED\n            );\n            IF NOT FOUND THEN\n                INSERT INTO ledger_balance (book, instrument_id, amount, cost_paise)\n                VALUES (moved.book, moved.instrument_id, moved.amount, 0);\n            END IF;\n        END LOOP;\n        RETURN NULL;\n        ",
                    hash="84d056d8248c49e89958e43a33f27b17941df107",
                    level="STATEMENT",
                    operation="INSERT",
                    pgid="pgtrigger_keep_house_balances_ce7cd",
                    referencing="REFERENCING NEW TABLE AS legs ",
                    table="ledger_leg",
                    when="AFTER",
                ),
            ),
        ),
    ]
