import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.apps.registry import Apps
from django.db import migrations, models

import accounts.encryption
from marketdata.dated import install_defaults


def install(apps: Apps, schema_editor: object) -> None:
    for app_label in ("marketdata", "ledger", "risk"):
        install_defaults(apps, app_label)


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("marketdata", "0001_initial"),
        ("ledger", "0001_initial"),
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="BankFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("made_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="ExposureRate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("underlying", models.TextField()),
                ("is_far", models.BooleanField(help_text="For short options far out of the money.")),
                ("percent", models.DecimalField(decimal_places=6, max_digits=16)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="IndexUnderlying",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("underlying", models.TextField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Limit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                (
                    "name",
                    models.TextField(
                        choices=[
                            ("order_rupees", "order_rupees"),
                            ("instrument_exposure_rupees", "instrument_exposure_rupees"),
                            ("client_exposure_rupees", "client_exposure_rupees"),
                            ("fat_finger_percent", "fat_finger_percent"),
                            ("option_fat_finger_percent", "option_fat_finger_percent"),
                            ("first_call_percent", "first_call_percent"),
                            ("second_call_percent", "second_call_percent"),
                            ("square_off_percent", "square_off_percent"),
                            ("cash_cut_off_minutes", "cash_cut_off_minutes"),
                            ("derivatives_cut_off_minutes", "derivatives_cut_off_minutes"),
                            ("currency_cut_off_minutes", "currency_cut_off_minutes"),
                            ("commodity_cut_off_minutes", "commodity_cut_off_minutes"),
                            ("broker_collateral_rupees", "broker_collateral_rupees"),
                            ("broker_alert_percent", "broker_alert_percent"),
                            ("broker_close_only_percent", "broker_close_only_percent"),
                            ("peak_snapshots", "peak_snapshots"),
                        ]
                    ),
                ),
                (
                    "client_id",
                    models.TextField(blank=True, help_text="Empty for every client that has no row of its own."),
                ),
                (
                    "value",
                    models.PositiveBigIntegerField(
                        blank=True, help_text="Empty once a client's own is removed.", null=True
                    ),
                ),
            ],
            options={
                "abstract": False,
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
            ],
        ),
        migrations.CreateModel(
            name="Restriction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("client_id", models.TextField(blank=True)),
                ("exchange", models.TextField()),
                (
                    "name",
                    models.TextField(
                        blank=True, help_text="A symbol, or a derivative's underlying. Empty for the venue."
                    ),
                ),
                (
                    "access",
                    models.TextField(choices=[("open", "open"), ("close-only", "close-only"), ("banned", "banned")]),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="RiskArray",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("exchange", models.TextField()),
                ("underlying", models.TextField()),
                ("expiry", models.DateField()),
                ("kind", models.TextField(help_text="FUT, CE or PE.")),
                ("strike", models.DecimalField(decimal_places=6, max_digits=16)),
                ("price", models.DecimalField(decimal_places=6, max_digits=16)),
                ("delta", models.DecimalField(decimal_places=6, help_text="The composite delta.", max_digits=16)),
                (
                    "value_factor",
                    models.DecimalField(
                        decimal_places=6, help_text="The units of the price that the losses are for.", max_digits=16
                    ),
                ),
                (
                    "losses",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DecimalField(decimal_places=6, max_digits=16), size=16
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                (
                    "name",
                    models.TextField(
                        choices=[
                            ("intraday_floor", "intraday_floor"),
                            ("haircut_floor", "haircut_floor"),
                            ("sale_credit", "sale_credit"),
                            ("collateral_share", "collateral_share"),
                            ("mtf_extra", "mtf_extra"),
                            ("mtf_ceiling", "mtf_ceiling"),
                            ("mtf_interest", "mtf_interest"),
                            ("rates_last_days", "rates_last_days"),
                            ("index_exposure", "index_exposure"),
                            ("index_far_exposure", "index_far_exposure"),
                            ("index_far_beyond", "index_far_beyond"),
                            ("index_long_dated_exposure", "index_long_dated_exposure"),
                            ("index_long_dated_days", "index_long_dated_days"),
                            ("index_expiry_day_exposure", "index_expiry_day_exposure"),
                            ("index_expiry_day_offset", "index_expiry_day_offset"),
                            ("stock_exposure", "stock_exposure"),
                            ("stock_far_exposure", "stock_far_exposure"),
                            ("stock_far_beyond", "stock_far_beyond"),
                            ("stock_expiry_day_offset", "stock_expiry_day_offset"),
                            ("currency_exposure", "currency_exposure"),
                            ("commodity_exposure", "commodity_exposure"),
                            ("spread_exposure_divisor", "spread_exposure_divisor"),
                            ("delivery_4_days_of_var", "delivery_4_days_of_var"),
                            ("delivery_3_days_of_var", "delivery_3_days_of_var"),
                            ("delivery_2_days_of_var", "delivery_2_days_of_var"),
                            ("delivery_1_day_of_value", "delivery_1_day_of_value"),
                            ("delivery_expiry_day_of_value", "delivery_expiry_day_of_value"),
                            ("delivery_cap_of_value", "delivery_cap_of_value"),
                            ("delivery_cap_of_margin", "delivery_cap_of_margin"),
                        ]
                    ),
                ),
                ("value", models.DecimalField(decimal_places=6, max_digits=16)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SettledDay",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("is_complete", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="SpanUnderlying",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("exchange", models.TextField(help_text="As the file names it: NSE, BSE or MCX.")),
                ("underlying", models.TextField()),
                ("edition", models.BigIntegerField(default=0, help_text="When the file was made, as YYYYMMDDHHMM.")),
                ("price", models.DecimalField(blank=True, decimal_places=6, max_digits=16, null=True)),
                (
                    "short_minimum",
                    models.DecimalField(decimal_places=6, help_text="For each short option.", max_digits=16),
                ),
                (
                    "tiers",
                    models.JSONField(
                        blank=True, default=list, help_text="The first and last expiry of each scan tier."
                    ),
                ),
                (
                    "spreads",
                    models.JSONField(
                        blank=True, default=list, help_text="Two expiries and a charge each, by priority."
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="VarRate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("symbol", models.TextField(help_text="Kite's symbol on NSE.")),
                ("isin", models.TextField(blank=True)),
                ("edition", models.PositiveSmallIntegerField(default=0, help_text="Which of the day's files gave it.")),
                (
                    "percent",
                    models.DecimalField(decimal_places=6, help_text="VaR + ELM + ad hoc margin.", max_digits=16),
                ),
            ],
            options={
                "verbose_name": "VaR rate",
                "abstract": False,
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
                ("reason", models.TextField(db_default="", help_text="Why it bounced, or was cancelled.")),
                (
                    "requested_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), db_index=True),
                ),
                ("approved_by", models.TextField(db_default="", help_text="No bank file takes it until then.")),
            ],
        ),
        migrations.CreateModel(
            name="Amendment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("client_id", models.TextField(db_collation="C")),
                ("trade_date", models.DateField(db_index=True)),
                ("exchange", models.TextField()),
                ("token", models.BigIntegerField()),
                ("trade_number", models.TextField()),
                ("side", models.TextField()),
                ("order_id", models.BigIntegerField()),
                ("exchange_order_id", models.TextField()),
                ("symbol", models.TextField()),
                ("product", models.TextField()),
                ("quantity", models.PositiveIntegerField(help_text="0 if the trade is void.")),
                ("price", models.PositiveBigIntegerField()),
                ("traded_us", models.BigIntegerField()),
                ("placed_us", models.BigIntegerField()),
                ("seq", models.BigIntegerField()),
                ("reason", models.TextField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("client_id", "trade_date", "exchange", "token", "trade_number", "side"),
                        name="one_amendment",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="BankAccount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("ifsc", models.CharField(max_length=11, verbose_name="IFSC")),
                ("number", accounts.encryption.EncryptedField()),
                ("verified_at", models.DateTimeField(blank=True, null=True)),
                (
                    "client",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="bank_accounts", to="accounts.client"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Carry",
            fields=[
                ("client_id", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("day", models.DateField(null=True)),
                ("last_seq", models.BigIntegerField(default=0)),
                (
                    "floor_seq",
                    models.BigIntegerField(
                        default=0, help_text="Every trade up to this is replaced, whatever its date."
                    ),
                ),
                ("last_adjustment", models.BigIntegerField(default=0)),
                (
                    "revision",
                    models.BigIntegerField(default=0, help_text="When this changes, the RMS reads the account afresh."),
                ),
                ("is_live", models.BooleanField(default=False)),
                ("unposted_paise", models.BigIntegerField(default=0)),
                ("data", models.TextField(default="{}")),
            ],
            options={
                "verbose_name_plural": "carries",
                "indexes": [
                    models.Index(condition=models.Q(("is_live", True)), fields=["client_id"], name="carry_is_live")
                ],
            },
        ),
        migrations.CreateModel(
            name="CorporateAction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("exchange", models.TextField()),
                ("symbol", models.TextField()),
                ("isin", models.TextField(blank=True)),
                ("kind", models.TextField(choices=[("split", "Split"), ("bonus", "Bonus"), ("dividend", "Dividend")])),
                ("old_shares", models.PositiveIntegerField(default=1)),
                (
                    "new_shares",
                    models.PositiveIntegerField(default=1, help_text="What the old become, themselves included."),
                ),
                ("dividend_paise", models.PositiveBigIntegerField(default=0)),
                (
                    "lot_sizes",
                    models.JSONField(default=dict, help_text="Of its derivatives beforehand, by venue and expiry."),
                ),
                ("applied_on", models.DateField(help_text="The day whose close applied it.", null=True)),
                ("has_moved_contracts", models.BooleanField(default=False, help_text="A small dividend does not.")),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("symbol", "since"), name="risk_corporateaction_key"),
                    models.CheckConstraint(
                        condition=models.Q(("old_shares__range", (1, 10000))), name="risk_corporateaction_old_shares"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("new_shares__range", (1, 10000))), name="risk_corporateaction_new_shares"
                    ),
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="corporateaction",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="946d0bd37a1511f868e3d7009608b319fa28b9b0",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_e7e64",
                    table="risk_corporateaction",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="exposurerate",
            constraint=models.UniqueConstraint(fields=("underlying", "is_far", "since"), name="risk_exposurerate_key"),
        ),
        migrations.AddConstraint(
            model_name="exposurerate",
            constraint=models.CheckConstraint(
                condition=models.Q(("percent__range", (0, 100))), name="risk_exposurerate_percent"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="exposurerate",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="4e0e3ebb00873ac95f9c0d6b3cf24c88fd8971f9",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_28256",
                    table="risk_exposurerate",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="indexunderlying",
            constraint=models.UniqueConstraint(fields=("underlying", "since"), name="risk_indexunderlying_key"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="indexunderlying",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="723d2f916de347cecd837d5ee77358df4814f077",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_4ba7d",
                    table="risk_indexunderlying",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="limit",
            constraint=models.UniqueConstraint(fields=("client_id", "name", "since"), name="risk_limit_key"),
        ),
        migrations.AddConstraint(
            model_name="limit",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "name__in",
                        (
                            "order_rupees",
                            "instrument_exposure_rupees",
                            "client_exposure_rupees",
                            "fat_finger_percent",
                            "option_fat_finger_percent",
                            "first_call_percent",
                            "second_call_percent",
                            "square_off_percent",
                            "cash_cut_off_minutes",
                            "derivatives_cut_off_minutes",
                            "currency_cut_off_minutes",
                            "commodity_cut_off_minutes",
                            "broker_collateral_rupees",
                            "broker_alert_percent",
                            "broker_close_only_percent",
                            "peak_snapshots",
                        ),
                    )
                ),
                name="limit_is_known",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="limit",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="71cc9b777bcd842e7ae1d63f1beab3761da5ec55",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_b90df",
                    table="risk_limit",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddField(
            model_name="payin",
            name="bank_account",
            field=models.ForeignKey(
                help_text="Empty if it was refused.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="risk.bankaccount",
            ),
        ),
        migrations.AddConstraint(
            model_name="restriction",
            constraint=models.UniqueConstraint(
                fields=("client_id", "name", "exchange", "since"), name="risk_restriction_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="restriction",
            constraint=models.CheckConstraint(
                condition=models.Q(("access__in", ["open", "close-only", "banned"])), name="restriction_is_known"
            ),
        ),
        migrations.AddConstraint(
            model_name="restriction",
            constraint=models.CheckConstraint(
                condition=models.Q(("client_id", ""), ("name", ""), _connector="OR"), name="restriction_has_one_subject"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="restriction",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="70e270da5246d2632206c5c25490dabce05a8154",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_1d031",
                    table="risk_restriction",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="riskarray",
            constraint=models.UniqueConstraint(
                fields=("underlying", "exchange", "expiry", "strike", "kind", "since"), name="risk_riskarray_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="riskarray",
            constraint=models.CheckConstraint(
                condition=models.Q(("value_factor__range", (1, 1000000000))), name="risk_riskarray_value_factor"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="riskarray",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="f8e7d1be54ab98d253d9bfa20ef63bc290e3120d",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_66f97",
                    table="risk_riskarray",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.UniqueConstraint(fields=("name", "since"), name="risk_rule_key"),
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.CheckConstraint(condition=models.Q(("value__range", (0, 10000))), name="risk_rule_value"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="rule",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="387a2806b435d7f13850299af086b170deb0ca64",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_bd759",
                    table="risk_rule",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="spanunderlying",
            constraint=models.UniqueConstraint(
                fields=("underlying", "exchange", "since"), name="risk_spanunderlying_key"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="spanunderlying",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="62df8c91fd04ca8d0e7a2018eddf33ef69b3945a",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_260ca",
                    table="risk_spanunderlying",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="varrate",
            index=models.Index(fields=["isin", "since"], name="var_rate_of_isin"),
        ),
        migrations.AddConstraint(
            model_name="varrate",
            constraint=models.UniqueConstraint(fields=("symbol", "since"), name="risk_varrate_key"),
        ),
        migrations.AddConstraint(
            model_name="varrate",
            constraint=models.CheckConstraint(
                condition=models.Q(("percent__range", (0, 500))), name="risk_varrate_percent"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="varrate",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="935a06d5c09b8739096fd7b31f5ca97231214cf7",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_10edf",
                    table="risk_varrate",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddField(
            model_name="withdrawal",
            name="bank_account",
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="risk.bankaccount"),
        ),
        migrations.AddField(
            model_name="withdrawal",
            name="bank_file",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="withdrawals", to="risk.bankfile"
            ),
        ),
        migrations.AddField(
            model_name="withdrawal",
            name="client",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.client"
            ),
        ),
        migrations.AddIndex(
            model_name="withdrawal",
            index=models.Index(
                condition=models.Q(("state__in", ["BLOCKED", "SENT"])),
                fields=["state", "requested_at"],
                name="withdrawal_open",
            ),
        ),
        migrations.AddConstraint(
            model_name="withdrawal",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("bank_file", None), ("state__in", ["BLOCKED", "CANCELLED"])),
                    models.Q(("bank_file__isnull", False), ("state__in", ["SENT", "PAID", "BOUNCED"])),
                    _connector="OR",
                ),
                name="withdrawal_leaves_by_a_file",
            ),
        ),
        migrations.RunPython(install, migrations.RunPython.noop),
    ]
