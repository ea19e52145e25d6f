from django.db import migrations


class Migration(migrations.Migration):
    """The RMS's notices become notifications in the commit that writes them."""

    dependencies = [("notifications", "0001_initial"), ("orders", "0002_risk"), ("outbox", "0001_initial")]

    operations = [
        migrations.RunSQL(
            """
            CREATE FUNCTION notifications_from_notices() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
                INSERT INTO notifications_notification (client_id, category, code, title, body)
                SELECT client_id, 'risk', code,
                    CASE
                        WHEN code LIKE 'MARGIN%' THEN 'Margin call'
                        WHEN code LIKE '%SQUARE_OFF' THEN 'Square-off'
                        ELSE 'Risk notice'
                    END,
                    message
                FROM added WHERE client_id <> '';
                RETURN NULL;
            END $$;
            CREATE TRIGGER tell_client AFTER INSERT ON orders_notice REFERENCING NEW TABLE AS added
            FOR EACH STATEMENT EXECUTE FUNCTION notifications_from_notices();
            """,
            "DROP FUNCTION notifications_from_notices CASCADE",
        )
    ]
