import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Break",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("UNANSWERED", "The exchange has not answered for five minutes"),
                            ("ORDER_DIFFERS", "An order is otherwise at the exchange"),
                            ("FILL_AWAITED", "The exchange counts a fill for which it has sent no trade"),
                            ("TRADE_DIFFERS", "A trade and the drop copy disagree, or one of them is missing"),
                        ]
                    ),
                ),
                ("subject", models.TextField()),
                ("client_id", models.TextField()),
                ("ours", models.JSONField(null=True)),
                ("theirs", models.JSONField(null=True)),
                ("examined_since", models.DateField()),
                ("opened_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("closed_at", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("kind"),
                        models.F("subject"),
                        condition=models.Q(("closed_at", None)),
                        name="one_open_break_per_subject",
                    )
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="break",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE integrity_constraint_violation USING MESSAGE = 'A break is never deleted.';",
                    hash="adad575c3a340cb153f943dc44e448dda88cbabe",
                    level="STATEMENT",
                    operation="DELETE OR TRUNCATE",
                    pgid="pgtrigger_never_deleted_72ec4",
                    table="reconciliation_break",
                    when="BEFORE",
                ),
            ),
        ),
    ]
