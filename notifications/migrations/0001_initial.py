import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

# The RMS's notices become notifications in the commit that writes them.
FROM_NOTICES = """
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
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("orders", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="FillWatch",
            fields=[
                ("client_id", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("seq", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Preference",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("client_id", models.TextField(db_collation="C")),
                (
                    "category",
                    models.TextField(
                        choices=[
                            ("triggers", "Triggers"),
                            ("fills", "Fills"),
                            ("risk", "Risk"),
                            ("funds", "Funds"),
                            ("corporate_actions", "Corporate Actions"),
                            ("documents", "Documents"),
                            ("account", "Account"),
                        ]
                    ),
                ),
                ("socket", models.BooleanField()),
                ("email", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("client_id", models.TextField(db_collation="C")),
                (
                    "category",
                    models.TextField(
                        choices=[
                            ("triggers", "Triggers"),
                            ("fills", "Fills"),
                            ("risk", "Risk"),
                            ("funds", "Funds"),
                            ("corporate_actions", "Corporate Actions"),
                            ("documents", "Documents"),
                            ("account", "Account"),
                        ]
                    ),
                ),
                ("code", models.TextField()),
                ("title", models.TextField()),
                ("body", models.TextField()),
                ("data", models.JSONField(db_default={})),
                ("key", models.TextField(db_default="", help_text="If given, the client is told only once under it.")),
                ("awaits_mail", models.BooleanField(db_default=True)),
                ("is_read", models.BooleanField(db_default=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                "indexes": [models.Index(fields=["client_id", "id"], name="notification_client")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("key", ""), _negated=True),
                        fields=("client_id", "key"),
                        name="notification_once",
                    )
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="notification",
            trigger=pgtrigger.compiler.Trigger(
                name="queue_delivery",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n                    INSERT INTO outbox_message (topic, stream, payload)\n                    SELECT 'notification', category, jsonb_agg(id) FROM added\n                    GROUP BY category, id / 200 ORDER BY id / 200;\n                    RETURN NULL;\n                ",
                    hash="7bdbbed69735fd9a0528cfc642d4e87161a48f2d",
                    level="STATEMENT",
                    operation="INSERT",
                    pgid="pgtrigger_queue_delivery_933e8",
                    referencing="REFERENCING NEW TABLE AS added ",
                    table="notifications_notification",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="preference",
            constraint=models.UniqueConstraint(fields=("client_id", "category"), name="preference_once"),
        ),
        migrations.RunSQL(FROM_NOTICES, "DROP FUNCTION notifications_from_notices CASCADE"),
    ]
