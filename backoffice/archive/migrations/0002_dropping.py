from django.db import migrations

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
    dependencies = [("archive", "0001_initial"), ("gateway", "0001_initial"), ("orders", "0001_initial")]

    operations = [
        migrations.RunSQL(PARTITIONS, "DROP FUNCTION archive_partitions"),
        migrations.RunSQL(LOCK, "DROP FUNCTION archive_lock_day"),
        migrations.RunSQL(DROP, "DROP FUNCTION archive_drop_day"),
    ]
