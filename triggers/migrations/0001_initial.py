import django.contrib.postgres.fields
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("marketdata", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Change",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("old", models.JSONField(null=True)),
                ("new", models.JSONField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Progress",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("page", models.BigIntegerField()),
                ("last_prices", models.BinaryField(help_text="`Book.last_prices` at that page.")),
            ],
        ),
        migrations.CreateModel(
            name="Trigger",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("uuid", models.UUIDField(help_text="An alert's name in the API.", null=True, unique=True)),
                ("app_id", models.BigIntegerField()),
                (
                    "kind",
                    models.TextField(
                        choices=[("single", "Single"), ("two-leg", "Two Leg"), ("simple", "Simple"), ("ato", "Ato")]
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("active", "Active"),
                            ("triggered", "Triggered"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                            ("disabled", "Disabled"),
                            ("deleted", "Deleted"),
                        ]
                    ),
                ),
                ("reason", models.TextField(db_default="", help_text="Why the broker ended it.")),
                (
                    "version",
                    models.IntegerField(help_text="Rises each time that it is armed. A version fires at most once."),
                ),
                ("created_us", models.BigIntegerField()),
                ("updated_us", models.BigIntegerField()),
                ("armed_us", models.BigIntegerField(help_text="Earlier prices do not count.")),
                ("expires_us", models.BigIntegerField(null=True)),
                ("token", models.BigIntegerField()),
                ("above", models.BigIntegerField(help_text="It fires at this price or any higher.", null=True)),
                ("below", models.BigIntegerField(help_text="It fires at this price or any lower.", null=True)),
                ("exactly", models.BigIntegerField(null=True)),
                ("other_token", models.BigIntegerField(null=True)),
                ("operator", models.TextField(db_default="")),
                (
                    "seen_price",
                    models.BigIntegerField(db_default=0, help_text="When it was armed; a GTT's `last_price`."),
                ),
                ("other_seen_price", models.BigIntegerField(db_default=0)),
                ("name", models.TextField(db_default="")),
                ("condition", models.TextField(help_text="As the client reads it.")),
                ("orders", models.JSONField(help_text="Kite's order fields: a GTT's legs, or an alert's basket.")),
                (
                    "basket",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        db_default=[],
                        help_text="The instruments of an alert's orders.",
                        size=None,
                    ),
                ),
                (
                    "routes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        help_text="What must be open before its orders are sent.",
                        size=None,
                    ),
                ),
                ("key", models.TextField(db_default="")),
                (
                    "fingerprint",
                    models.TextField(db_default="", help_text="Of the request that made it, if that had a key."),
                ),
                (
                    "client",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.client"
                    ),
                ),
                (
                    "instrument",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="marketdata.instrument"
                    ),
                ),
                (
                    "other",
                    models.ForeignKey(
                        help_text="The right side.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="marketdata.instrument",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Firing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.IntegerField()),
                (
                    "kind",
                    models.TextField(
                        choices=[("single", "Single"), ("two-leg", "Two Leg"), ("simple", "Simple"), ("ato", "Ato")]
                    ),
                ),
                ("condition", models.TextField()),
                ("leg", models.SmallIntegerField()),
                ("at_us", models.BigIntegerField()),
                ("price", models.BigIntegerField()),
                (
                    "quote",
                    models.JSONField(
                        help_text="An alert's instrument at that moment, unless it fired late.", null=True
                    ),
                ),
                ("orders", models.JSONField()),
                ("routes", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("is_sent", models.BooleanField(db_default=False, help_text="Its orders may have reached the RMS.")),
                ("results", models.JSONField(help_text="One for each order, once all are known.", null=True)),
                (
                    "instrument",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="marketdata.instrument",
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="firings",
                        to="triggers.trigger",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="trigger",
            index=models.Index(condition=models.Q(("status", "active")), fields=["expires_us"], name="trigger_expiry"),
        ),
        migrations.AddIndex(
            model_name="trigger",
            index=models.Index(
                condition=models.Q(("status", "active"), _negated=True), fields=["updated_us"], name="trigger_ended"
            ),
        ),
        migrations.AddConstraint(
            model_name="trigger",
            constraint=models.UniqueConstraint(
                condition=models.Q(("key", ""), _negated=True), fields=("client", "key"), name="trigger_key"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="trigger",
            trigger=pgtrigger.compiler.Trigger(
                name="tell_watcher",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n                    INSERT INTO triggers_change (old, new)\n                    SELECT CASE WHEN OLD.status = 'active' THEN json_build_array(OLD.id, OLD.version, OLD.kind <> 'simple', OLD.armed_us, OLD.token, OLD.above, OLD.below, OLD.exactly, OLD.other_token, OLD.operator, OLD.seen_price, OLD.other_seen_price) END,\n                        CASE WHEN NEW.status = 'active' THEN json_build_array(NEW.id, NEW.version, NEW.kind <> 'simple', NEW.armed_us, NEW.token, NEW.above, NEW.below, NEW.exactly, NEW.other_token, NEW.operator, NEW.seen_price, NEW.other_seen_price) END\n                    WHERE 'active' IN (OLD.status, NEW.status);\n                    RETURN NULL;\n                ",
                    hash="53941424cbe933c7948595dc1adeb5132dbe41d6",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_tell_watcher_93459",
                    table="triggers_trigger",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(condition=models.Q(("results__isnull", True)), fields=["id"], name="firing_pending"),
        ),
        migrations.AddConstraint(
            model_name="firing",
            constraint=models.UniqueConstraint(fields=("trigger", "version"), name="fires_once"),
        ),
    ]
