import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

PARTITION = """
DROP TABLE gateway_fixmessage;
CREATE TABLE gateway_fixmessage (
    order_id bigint NOT NULL, at_us bigint NOT NULL, is_outgoing boolean NOT NULL, text text NOT NULL
) PARTITION BY RANGE (order_id);
CREATE INDEX fixmessage_order ON gateway_fixmessage (order_id);
"""
# As `orders_make_day_tables` does it. The prefix is the YYMMDD that an order's id begins with.
MAKE_DAY_TABLE = """
CREATE FUNCTION gateway_make_day_table(prefix bigint, ids_per_day bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    child text := 'gateway_fixmessage_20' || prefix;
    guard text;
BEGIN
    IF to_regclass(child) IS NULL THEN
        EXECUTE format('CREATE TABLE %I (LIKE gateway_fixmessage INCLUDING ALL)', child);
        EXECUTE format('ALTER TABLE gateway_fixmessage ATTACH PARTITION %I FOR VALUES FROM (%s) TO (%s)',
            child, prefix * ids_per_day, (prefix + 1) * ids_per_day);
        FOR guard IN SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'gateway_fixmessage'::regclass LOOP
            EXECUTE replace(guard, 'gateway_fixmessage FOR EACH', child || ' FOR EACH');
        END LOOP;
    END IF;
END $$
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="FixMessage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "order_id",
                        "at_us",
                        "is_outgoing",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("order_id", models.BigIntegerField()),
                ("at_us", models.BigIntegerField()),
                ("is_outgoing", models.BooleanField()),
                ("text", models.TextField()),
            ],
        ),
        migrations.RunSQL(PARTITION, migrations.RunSQL.noop),
        migrations.RunSQL(MAKE_DAY_TABLE, "DROP FUNCTION gateway_make_day_table"),
        pgtrigger.migrations.AddTrigger(
            model_name="fixmessage",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'A FIX message is never edited.';",
                    hash="18b20a49e9a15fc4e44deea2a731ce26b3cde9ff",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_6cba9",
                    table="gateway_fixmessage",
                    when="BEFORE",
                ),
            ),
        ),
    ]
