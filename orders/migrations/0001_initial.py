import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

# Attaching a finished table takes only a light lock on its parent, so a long report cannot hold up the new day.
# A statement that names a day's table skips its parent's statement triggers, so the table gets copies of them.
MAKE_DAY_TABLES = """
CREATE FUNCTION orders_make_day_tables(day date) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    parent text;
    child text;
    guard text;
    bounds text[];
    prefix bigint := to_char(day, 'YYMMDD')::bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('orders_make_day_tables'), 0);
    FOREACH parent IN ARRAY ARRAY['orders_order', 'orders_orderevent', 'orders_trade', 'orders_dropcopy'] LOOP
        child := parent || to_char(day, '_YYYYMMDD');
        CONTINUE WHEN to_regclass(child) IS NOT NULL;
        bounds := CASE WHEN parent IN ('orders_trade', 'orders_dropcopy') THEN ARRAY[day::text, (day + 1)::text]
            ELSE ARRAY[(prefix * 10000000000)::text, ((prefix + 1) * 10000000000)::text] END;
        EXECUTE format('CREATE TABLE %I (LIKE %I INCLUDING ALL)', child, parent);
        IF parent = 'orders_order' THEN  -- room for the acknowledgement, so that it touches no index
            EXECUTE format('ALTER TABLE %I SET (fillfactor = 48)', child);
        END IF;
        EXECUTE format('ALTER TABLE %I ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)', parent, child, bounds[1], bounds[2]);
        FOR guard IN SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = parent::regclass LOOP
            EXECUTE replace(guard, parent || ' FOR EACH', child || ' FOR EACH');
        END LOOP;
    END LOOP;
END $$
"""


def partition_by(table: str, column: str) -> migrations.RunSQL:
    """Django cannot create a partitioned table, so this replaces the empty one that it made."""
    return migrations.RunSQL(
        [
            f"ALTER TABLE {table} RENAME TO unpartitioned",
            f"ALTER INDEX {table}_pkey RENAME TO unpartitioned_pkey",
            f"CREATE TABLE {table} (LIKE unpartitioned INCLUDING ALL) PARTITION BY RANGE ({column})",
            "DROP TABLE unpartitioned",
        ],
        migrations.RunSQL.noop,
    )


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="AccountSequence",
            fields=[
                ("client_id", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("seq", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Adjustment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("client_id", models.TextField(db_collation="C", db_index=True)),
                ("trading_date", models.DateField()),
                ("seq", models.BigIntegerField()),
                ("change", models.JSONField()),
                ("recorded_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="DropCopy",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "trade_date",
                        "exchange",
                        "token",
                        "trade_number",
                        "side",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("trade_date", models.DateField()),
                ("exchange", models.TextField()),
                ("token", models.BigIntegerField()),
                ("trade_number", models.TextField()),
                ("side", models.TextField()),
                ("client_id", models.TextField()),
                ("order_id", models.BigIntegerField()),
                ("quantity", models.IntegerField()),
                ("price", models.BigIntegerField()),
                (
                    "received_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), db_index=True),
                ),
                ("message", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("reserved_sender_seq", models.BigIntegerField(default=1)),
                ("next_target_seq", models.BigIntegerField(default=1)),
                ("must_reset", models.BooleanField(db_default=False)),
                ("is_level", models.BooleanField(default=False)),
                ("heartbeat_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="MarginSnapshot",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "trading_date",
                        "client_id",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("client_id", models.TextField()),
                ("trading_date", models.DateField()),
                ("number", models.SmallIntegerField()),
                ("at_us", models.BigIntegerField()),
                ("required_paise", models.BigIntegerField()),
                ("funds_paise", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "client_id",
                        "trading_date",
                        "code",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("client_id", models.TextField()),
                ("trading_date", models.DateField()),
                ("code", models.TextField()),
                ("message", models.TextField()),
                ("at_us", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Order",
            fields=[
                ("quantity", models.IntegerField()),
                ("price", models.BigIntegerField()),
                ("protection_bp", models.SmallIntegerField()),
                ("state", models.TextField()),
                ("event", models.TextField()),
                ("version", models.IntegerField()),
                ("seq", models.BigIntegerField()),
                ("updated_us", models.BigIntegerField()),
                ("code", models.TextField()),
                ("message", models.TextField()),
                ("worst_price", models.BigIntegerField()),
                ("held_quantity", models.IntegerField()),
                ("held_price", models.BigIntegerField()),
                ("filled_quantity", models.IntegerField()),
                ("filled_points", models.BigIntegerField()),
                ("request", models.IntegerField()),
                ("requested_us", models.BigIntegerField()),
                ("line", models.TextField()),
                ("asked_quantity", models.IntegerField()),
                ("asked_price", models.BigIntegerField()),
                ("asked_worst_price", models.BigIntegerField()),
                ("asked_protection_bp", models.SmallIntegerField()),
                ("cancel_wanted", models.BooleanField()),
                ("modifications", models.IntegerField()),
                ("exchange_order_id", models.TextField()),
                ("exchange_us", models.BigIntegerField()),
                ("exchange_request", models.IntegerField()),
                ("exchange_filled", models.IntegerField()),
                ("held_charges", models.BigIntegerField(db_default=0)),
                ("trigger", models.BigIntegerField(db_default=0)),
                ("is_waiting", models.BooleanField(db_default=False)),
                ("disclosed", models.IntegerField(db_default=0)),
                ("asked_trigger", models.BigIntegerField(db_default=0)),
                ("asked_disclosed", models.IntegerField(db_default=0)),
                ("validity", models.TextField(db_default="DAY")),
                ("asked_validity", models.TextField(db_default="DAY")),
                ("cancel_reason", models.TextField(db_default="")),
                ("total_quantity", models.IntegerField(db_default=0)),
                ("stop", models.BigIntegerField(db_default=0)),
                ("actor", models.TextField(db_default="")),
                ("device", models.TextField(db_default="")),
                ("address", models.TextField(db_default="")),
                ("checks", models.SmallIntegerField(db_default=0)),
                ("quote_last", models.BigIntegerField(db_default=0)),
                ("quote_bid", models.BigIntegerField(db_default=0)),
                ("quote_ask", models.BigIntegerField(db_default=0)),
                ("order_id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("client_id", models.TextField()),
                ("app_id", models.BigIntegerField()),
                ("wants_postbacks", models.BooleanField()),
                ("key", models.TextField()),
                ("variety", models.TextField()),
                ("exchange", models.TextField()),
                ("symbol", models.TextField()),
                ("token", models.BigIntegerField()),
                ("side", models.TextField()),
                ("product", models.TextField()),
                ("tag", models.TextField()),
                ("placed_us", models.BigIntegerField()),
                ("ttl_minutes", models.SmallIntegerField(db_default=0)),
                ("reduce_only", models.BooleanField(db_default=False)),
                ("auction_number", models.IntegerField(db_default=0)),
                ("algo_id", models.TextField(db_default="")),
                ("parent_id", models.BigIntegerField(db_default=0)),
                ("leg", models.IntegerField(db_default=0)),
                ("legs", models.SmallIntegerField(db_default=0)),
                ("leg_quantity", models.IntegerField(db_default=0)),
                ("placed_by", models.TextField(db_default="")),
            ],
        ),
        migrations.CreateModel(
            name="OrderEvent",
            fields=[
                ("quantity", models.IntegerField()),
                ("price", models.BigIntegerField()),
                ("protection_bp", models.SmallIntegerField()),
                ("state", models.TextField()),
                ("event", models.TextField()),
                ("version", models.IntegerField()),
                ("seq", models.BigIntegerField()),
                ("updated_us", models.BigIntegerField()),
                ("code", models.TextField()),
                ("message", models.TextField()),
                ("worst_price", models.BigIntegerField()),
                ("held_quantity", models.IntegerField()),
                ("held_price", models.BigIntegerField()),
                ("filled_quantity", models.IntegerField()),
                ("filled_points", models.BigIntegerField()),
                ("request", models.IntegerField()),
                ("requested_us", models.BigIntegerField()),
                ("line", models.TextField()),
                ("asked_quantity", models.IntegerField()),
                ("asked_price", models.BigIntegerField()),
                ("asked_worst_price", models.BigIntegerField()),
                ("asked_protection_bp", models.SmallIntegerField()),
                ("cancel_wanted", models.BooleanField()),
                ("modifications", models.IntegerField()),
                ("exchange_order_id", models.TextField()),
                ("exchange_us", models.BigIntegerField()),
                ("exchange_request", models.IntegerField()),
                ("exchange_filled", models.IntegerField()),
                ("held_charges", models.BigIntegerField(db_default=0)),
                ("trigger", models.BigIntegerField(db_default=0)),
                ("is_waiting", models.BooleanField(db_default=False)),
                ("disclosed", models.IntegerField(db_default=0)),
                ("asked_trigger", models.BigIntegerField(db_default=0)),
                ("asked_disclosed", models.IntegerField(db_default=0)),
                ("validity", models.TextField(db_default="DAY")),
                ("asked_validity", models.TextField(db_default="DAY")),
                ("cancel_reason", models.TextField(db_default="")),
                ("total_quantity", models.IntegerField(db_default=0)),
                ("stop", models.BigIntegerField(db_default=0)),
                ("actor", models.TextField(db_default="")),
                ("device", models.TextField(db_default="")),
                ("address", models.TextField(db_default="")),
                ("checks", models.SmallIntegerField(db_default=0)),
                ("quote_last", models.BigIntegerField(db_default=0)),
                ("quote_bid", models.BigIntegerField(db_default=0)),
                ("quote_ask", models.BigIntegerField(db_default=0)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "order_id", "version", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("order_id", models.BigIntegerField()),
                ("recorded_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Partition",
            fields=[
                ("number", models.SmallIntegerField(primary_key=True, serialize=False)),
                ("epoch", models.IntegerField(default=0)),
                ("address", models.TextField(default="")),
                ("trading_date", models.DateField(null=True)),
                ("open_since", models.DateField(null=True)),
                ("clock_offset_us", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="PinnedDegradation",
            fields=[
                ("level", models.SmallIntegerField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="RequestKey",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "client_id", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("client_id", models.TextField(db_collation="C")),
                ("key", models.TextField(db_collation="C")),
                ("fingerprint", models.BigIntegerField()),
                ("order_id", models.BigIntegerField()),
                ("expires_us", models.BigIntegerField()),
                ("parts", models.TextField(db_default="")),
            ],
        ),
        migrations.CreateModel(
            name="Trade",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "trade_date",
                        "exchange",
                        "token",
                        "trade_number",
                        "side",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("trade_date", models.DateField()),
                ("exchange", models.TextField()),
                ("token", models.BigIntegerField()),
                ("trade_number", models.TextField()),
                ("side", models.TextField()),
                ("client_id", models.TextField()),
                ("order_id", models.BigIntegerField()),
                ("quantity", models.IntegerField()),
                ("price", models.BigIntegerField()),
                (
                    "received_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), db_index=True),
                ),
                ("exchange_order_id", models.TextField()),
                ("symbol", models.TextField()),
                ("product", models.TextField()),
                ("traded_us", models.BigIntegerField()),
                ("placed_us", models.BigIntegerField()),
                ("seq", models.BigIntegerField()),
                ("charges", models.BigIntegerField(db_default=0)),
            ],
        ),
        partition_by("orders_order", "order_id"),
        partition_by("orders_orderevent", "order_id"),
        partition_by("orders_trade", "trade_date"),
        partition_by("orders_dropcopy", "trade_date"),
        migrations.RunSQL(MAKE_DAY_TABLES, "DROP FUNCTION orders_make_day_tables"),
        pgtrigger.migrations.AddTrigger(
            model_name="adjustment",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'An adjustment is never edited.';",
                    hash="893a9f495ef55f1858461c067ac69e3061589a7c",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_88c1d",
                    table="orders_adjustment",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="dropcopy",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'The drop copy is never edited.';",
                    hash="97579c7fa6ceea70d97195a67d6cf5b3b80c9013",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_2fc25",
                    table="orders_dropcopy",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(fields=["client_id"], name="order_client"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="order",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'An order is never deleted.';",
                    hash="9c7f6311e8c6e1b82d6406f6596b71e1fa0d3d3a",
                    level="STATEMENT",
                    operation="DELETE OR TRUNCATE",
                    pgid="pgtrigger_never_deleted_4fa22",
                    table="orders_order",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="orderevent",
            index=models.Index(
                condition=models.Q(
                    ("event", "UNANSWERED"),
                    ("state", "NOT_PLACED"),
                    ("exchange_filled__gt", models.F("filled_quantity")),
                    _connector="OR",
                ),
                fields=["order_id"],
                name="event_in_doubt",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="orderevent",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'The audit trail is never edited.';",
                    hash="caac9cba3846647e7a02946115ac6831b72c99fd",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_39cdb",
                    table="orders_orderevent",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="partition",
            constraint=models.CheckConstraint(
                condition=models.Q(("open_since__lte", models.F("trading_date"))), name="open_since_is_past"
            ),
        ),
        migrations.AddIndex(
            model_name="trade",
            index=models.Index(fields=["client_id", "seq"], name="trade_client"),
        ),
        migrations.AddConstraint(
            model_name="trade",
            constraint=models.CheckConstraint(condition=models.Q(("quantity__gt", 0)), name="trade_has_quantity"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="trade",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'A trade is never edited.';",
                    hash="0ec9a4c55627d3a89394c659df3f153c2951fad4",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_84b94",
                    table="orders_trade",
                    when="BEFORE",
                ),
            ),
        ),
    ]
