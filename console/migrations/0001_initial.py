import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

import accounts.encryption


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Staff",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                (
                    "roles",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(
                            choices=[
                                ("support", "Support"),
                                ("dealer", "Dealer"),
                                ("risk", "Risk"),
                                ("finance", "Finance"),
                                ("auditor", "Auditor"),
                            ]
                        ),
                        default=list,
                        size=None,
                    ),
                ),
                (
                    "invitation",
                    models.TextField(
                        blank=True, help_text="The digest of the link that sets password and authenticator."
                    ),
                ),
                ("invited_until", models.DateTimeField(null=True)),
                (
                    "generation",
                    models.IntegerField(default=0, help_text="Sessions that began under another have ended."),
                ),
                (
                    "user",
                    models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL),
                ),
            ],
            options={
                "verbose_name_plural": "staff",
            },
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("operation", models.TextField()),
                ("asked_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("reason", models.TextField(blank=True)),
                (
                    "form",
                    accounts.encryption.EncryptedField(help_text="As JSON: each field's values, as they were typed."),
                ),
                (
                    "files",
                    models.JSONField(default=list, help_text="The field, name, place in storage and SHA-256 of each."),
                ),
                ("summary", models.TextField()),
                ("subject", models.TextField(blank=True)),
                ("old", models.JSONField()),
                ("new", models.JSONField()),
                ("preview", models.JSONField()),
                ("scope", models.JSONField(null=True)),
                ("needs_approval", models.BooleanField()),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("DRAFT", "Not yet confirmed"),
                            ("PENDING", "Awaits approval"),
                            ("RUNNING", "Under way"),
                            ("DONE", "Done"),
                            ("FAILED", "Not done"),
                            ("DECLINED", "Declined"),
                            ("WITHDRAWN", "Withdrawn"),
                            ("EXPIRED", "Expired"),
                        ],
                        default="DRAFT",
                    ),
                ),
                ("changed_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("outcome", models.TextField(blank=True)),
                ("details", models.JSONField(default=list)),
                (
                    "approved_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="console.staff",
                    ),
                ),
                (
                    "asked_by",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="console.staff",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("by", models.TextField()),
                ("address", models.TextField(blank=True)),
                ("event", models.TextField()),
                ("summary", models.TextField(blank=True)),
                ("subject", models.TextField(blank=True)),
                ("old", models.JSONField(default=dict)),
                ("new", models.JSONField(default=dict)),
                ("note", models.TextField(blank=True)),
                (
                    "action",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="entries",
                        to="console.action",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "entries",
                "indexes": [
                    models.Index(fields=["by", "id"], name="entry_by"),
                    models.Index(fields=["subject", "id"], name="entry_subject"),
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="entry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'The staff log is never edited.';",
                    hash="12a5baac6b1e302241fca4c312b582c2dbf30013",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_e36e1",
                    table="console_entry",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="staff",
            constraint=models.CheckConstraint(
                condition=models.Q(("name__regex", "\\A[a-z][a-z0-9._-]{1,29}\\Z")), name="staff_name_plain"
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("state__in", ["DRAFT", "PENDING", "RUNNING"])),
                fields=["state", "asked_at"],
                name="action_is_open",
            ),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.CheckConstraint(
                condition=models.Q(("approved_by", models.F("asked_by")), _negated=True), name="approved_by_another"
            ),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("needs_approval", False),
                    ("approved_by__isnull", False),
                    models.Q(("state__in", ["RUNNING", "DONE"]), _negated=True),
                    _connector="OR",
                ),
                name="approved_before_done",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="action",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'A staff action is never deleted.';",
                    hash="06e8680c1ae234f4fa4341bbf82340778d048f6f",
                    level="STATEMENT",
                    operation="DELETE OR TRUNCATE",
                    pgid="pgtrigger_never_deleted_535d1",
                    table="console_action",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="action",
            trigger=pgtrigger.compiler.Trigger(
                name="only_moves_on",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    declare="DECLARE free text[] := '{state,approved_by_id,changed_at,outcome,details}';",
                    func="\n                    IF OLD.state NOT IN ('DRAFT', 'PENDING', 'RUNNING')\n                        OR OLD.approved_by_id <> coalesce(NEW.approved_by_id, '')\n                        OR to_jsonb(OLD) - free <> to_jsonb(NEW) - free\n                    THEN\n                        RAISE integrity_constraint_violation USING MESSAGE = 'A staff action is never edited.';\n                    END IF;\n                    RETURN NEW;\n                ",
                    hash="7fb40ba66c00071ac3692880b5991189f21e169a",
                    operation="UPDATE",
                    pgid="pgtrigger_only_moves_on_6f9b7",
                    table="console_action",
                    when="BEFORE",
                ),
            ),
        ),
    ]
