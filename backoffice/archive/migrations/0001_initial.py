import django.db.models.deletion
import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

# Functions, so that a role which does not own the tables can be allowed this and nothing else.
PARTITIONS = """
CREATE FUNCTION archive_partitions(day date) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT string_agg(to_regclass(parent || to_char(day, '_YYYYMMDD'))::text, ', ')
    FROM unnest(ARRAY['orders_order', 'orders_orderevent', 'orders_trade', 'orders_dropcopy', 'gateway_fixmessage']) parent
$$
"""
LOCK = """
CREATE FUNCTION archive_lock_day(day date) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('LOCK %s IN SHARE MODE', archive_partitions(day));
END $$
"""
DROP = """
CREATE FUNCTION archive_drop_day(day date) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (
        SELECT bool_and(volume_id IS NOT NULL) FROM archive_volume volume LEFT JOIN archive_drop ON volume_id = number
        WHERE volume.day = archive_drop_day.day
    ) IS NOT TRUE THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'A date is dropped only once its archive has verified.';
    END IF;
    EXECUTE format('DROP TABLE %s', archive_partitions(day));
END $$
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("gateway", "0001_initial"),
        ("orders", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Volume",
            fields=[
                ("number", models.IntegerField(primary_key=True, serialize=False)),
                ("day", models.DateField(db_index=True)),
                ("sha256", models.TextField()),
                ("counts", models.JSONField()),
                ("sealed_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Drop",
            fields=[
                (
                    "volume",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="archive.volume",
                    ),
                ),
                ("dropped_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="volume",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'A sealed volume is never edited.';",
                    hash="dfcc3c59497597650b7e11b3caf2dd66d01e97fe",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_84e97",
                    table="archive_volume",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="drop",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'The record of a drop is never edited.';",
                    hash="7edab9286fbc822fc2cfe29865bd68d0a8808d27",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_d04d9",
                    table="archive_drop",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.RunSQL(PARTITIONS, "DROP FUNCTION archive_partitions"),
        migrations.RunSQL(LOCK, "DROP FUNCTION archive_lock_day"),
        migrations.RunSQL(DROP, "DROP FUNCTION archive_drop_day"),
    ]
