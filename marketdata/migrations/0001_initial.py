import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="FreezeLimit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("underlying", models.TextField()),
                ("quantity", models.PositiveBigIntegerField(help_text="The most that one order may hold.")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Holiday",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("exchange", models.TextField()),
                ("description", models.TextField(blank=True)),
                ("morning_open", models.BooleanField(default=False)),
                ("evening_open", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Instrument",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("exchange", models.CharField(max_length=8)),
                ("symbol", models.CharField(max_length=64)),
                ("token", models.PositiveIntegerField(db_index=True)),
                ("name", models.CharField(blank=True, max_length=128)),
                ("isin", models.CharField(blank=True, db_default="", max_length=12)),
                ("instrument_type", models.CharField(max_length=3)),
                ("segment", models.CharField(max_length=16)),
                ("tick", models.PositiveBigIntegerField()),
                ("strike", models.PositiveBigIntegerField(default=0)),
                ("lot_size", models.PositiveIntegerField()),
                ("multiplier", models.PositiveIntegerField(default=1)),
                ("expiry", models.DateField(blank=True, null=True)),
                (
                    "last_price",
                    models.PositiveBigIntegerField(
                        default=0, help_text="As the instruments file gave it; 0 if unknown."
                    ),
                ),
                ("is_listed", models.BooleanField(default=True)),
                (
                    "changed_at",
                    models.DateTimeField(
                        auto_now=True, db_default=django.db.models.functions.datetime.Now(), db_index=True
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LotSize",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("underlying", models.TextField()),
                ("month", models.DateField(help_text="Its first day.")),
                ("quantity", models.PositiveIntegerField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="PriceBand",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("symbol", models.TextField()),
                (
                    "percent",
                    models.PositiveSmallIntegerField(blank=True, help_text="Empty for the moving band.", null=True),
                ),
                ("remarks", models.TextField(blank=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Security",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("exchange", models.TextField()),
                ("code", models.TextField()),
                ("isin", models.TextField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="DayPrice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField()),
                ("exchange", models.TextField()),
                ("symbol", models.TextField()),
                ("series", models.TextField(blank=True, help_text="On BSE, the share's group.")),
                ("open", models.BigIntegerField()),
                ("high", models.BigIntegerField()),
                ("low", models.BigIntegerField()),
                ("close", models.BigIntegerField()),
                (
                    "settlement",
                    models.BigIntegerField(help_text="For an option on its expiry day, the underlying's final price."),
                ),
                ("underlying", models.BigIntegerField()),
                ("volume", models.BigIntegerField(help_text="Lots of a derivative.")),
                ("open_interest", models.BigIntegerField()),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("symbol", "exchange", "since"), name="marketdata_dayprice_key")
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="dayprice",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="b22b7f5a5f503969073e5618085e5f39668e50aa",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_d4c8e",
                    table="marketdata_dayprice",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="freezelimit",
            constraint=models.UniqueConstraint(fields=("underlying", "since"), name="marketdata_freezelimit_key"),
        ),
        migrations.AddConstraint(
            model_name="freezelimit",
            constraint=models.CheckConstraint(
                condition=models.Q(("quantity__range", (1, 1000000000000))), name="marketdata_freezelimit_quantity"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="freezelimit",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="37c8528d964c9100313806938a885effbdb13f67",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_8ad0a",
                    table="marketdata_freezelimit",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="holiday",
            constraint=models.UniqueConstraint(fields=("exchange", "since"), name="marketdata_holiday_key"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="holiday",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="db5aaba9eb3486f043a403a2ce017c1940356b1f",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_ee04f",
                    table="marketdata_holiday",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="instrument",
            constraint=models.UniqueConstraint(fields=("symbol", "exchange"), name="instrument_lasting_key"),
        ),
        migrations.AddConstraint(
            model_name="instrument",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_listed", True)), fields=("token",), name="instrument_listed_token"
            ),
        ),
        migrations.AddConstraint(
            model_name="instrument",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("segment", "INDICES"),
                    models.Q(("lot_size__gt", 0), ("multiplier__gt", 0), ("tick__gt", 0)),
                    _connector="OR",
                ),
                name="instrument_has_tick_and_lot",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="instrument",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="2d6090ae1e246dffa836f2ccbbc30b3ce4f8e1f8",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_9a9b3",
                    table="marketdata_instrument",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="lotsize",
            constraint=models.UniqueConstraint(fields=("underlying", "month", "since"), name="marketdata_lotsize_key"),
        ),
        migrations.AddConstraint(
            model_name="lotsize",
            constraint=models.CheckConstraint(
                condition=models.Q(("quantity__range", (1, 1000000000))), name="marketdata_lotsize_quantity"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="lotsize",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="3054715e7f599f7452bf9294c710bde9cabc0aac",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_ddab8",
                    table="marketdata_lotsize",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="priceband",
            constraint=models.UniqueConstraint(fields=("symbol", "since"), name="marketdata_priceband_key"),
        ),
        migrations.AddConstraint(
            model_name="priceband",
            constraint=models.CheckConstraint(
                condition=models.Q(("percent__range", (1, 100))), name="marketdata_priceband_percent"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="priceband",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="e933bfbf9e7a8eb5fcdef310a325fe5cd671528d",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_e3fc7",
                    table="marketdata_priceband",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="security",
            constraint=models.UniqueConstraint(fields=("code", "exchange", "since"), name="marketdata_security_key"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="security",
            trigger=pgtrigger.compiler.Trigger(
                name="announce",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NOTIFY instruments_loaded; RETURN NULL;",
                    hash="a7ceaa175f2109fa56aebdcef55d13303683d02d",
                    level="STATEMENT",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_announce_e5ac0",
                    table="marketdata_security",
                    when="AFTER",
                ),
            ),
        ),
    ]
