import uuid

import django.contrib.auth.models
import django.contrib.auth.validators
import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.datetime
import django.db.models.functions.text
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

import accounts.encryption
import accounts.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Guesses",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("count", models.IntegerField(default=0)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="LoginChange",
            fields=[
                ("client_id", models.TextField(primary_key=True, serialize=False)),
                ("transaction_id", models.BigIntegerField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                ("first_name", models.CharField(blank=True, max_length=150, verbose_name="first name")),
                ("last_name", models.CharField(blank=True, max_length=150, verbose_name="last name")),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="email address")),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                ("date_joined", models.DateTimeField(default=django.utils.timezone.now, verbose_name="date joined")),
                ("password_set_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="Authenticator",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(help_text="The human-readable name of this device.", max_length=64)),
                ("confirmed", models.BooleanField(default=True, help_text="Is this device ready for use?")),
                ("secret", accounts.encryption.EncryptedField(help_text="Base32, as authenticator apps take it.")),
                ("last_step", models.BigIntegerField(default=-1)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "user",
                    models.ForeignKey(
                        help_text="The user that this device belongs to.",
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Broker",
            fields=[
                ("id", models.SmallIntegerField(default=1, editable=False, primary_key=True, serialize=False)),
                ("name", models.CharField(default="Kite Demo Broker", max_length=200)),
                (
                    "logo",
                    models.FileField(
                        blank=True,
                        upload_to="broker",
                        validators=[django.core.validators.FileExtensionValidator(["png"])],
                    ),
                ),
                ("address", models.TextField(default="A demonstration, not a registered stockbroker")),
                ("state", models.CharField(default="Demo State", help_text="Of its GST registration.", max_length=50)),
                (
                    "phone",
                    models.CharField(
                        blank=True,
                        max_length=20,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A\\+?[0-9][0-9 -]{6,18}\\Z", "It must be digits, such as +91 00000 00000."
                            )
                        ],
                    ),
                ),
                ("email", models.EmailField(default="support@broker.example", max_length=254)),
                ("website", models.URLField(blank=True)),
                (
                    "sebi_registration",
                    models.CharField(default="None (demo)", max_length=40, verbose_name="SEBI registration"),
                ),
                (
                    "exchange_registrations",
                    models.TextField(default="None (demo)", help_text="One a line, such as NSE: 00000."),
                ),
                ("gstin", models.CharField(default="None (demo)", max_length=15, verbose_name="GSTIN")),
                ("pan", models.CharField(default="None (demo)", max_length=15, verbose_name="PAN")),
                ("cin", models.CharField(default="None (demo)", max_length=21, verbose_name="CIN")),
                (
                    "signatory",
                    models.CharField(default="None (demo)", max_length=200, verbose_name="authorised signatory"),
                ),
                ("grievance_email", models.EmailField(default="grievances@broker.example", max_length=254)),
                ("compliance_officer", models.CharField(default="None (demo)", max_length=200)),
                (
                    "compliance_phone",
                    models.CharField(
                        blank=True,
                        max_length=20,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A\\+?[0-9][0-9 -]{6,18}\\Z", "It must be digits, such as +91 00000 00000."
                            )
                        ],
                    ),
                ),
                ("compliance_email", models.EmailField(default="compliance@broker.example", max_length=254)),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", 1)), name="one_broker")],
            },
        ),
        migrations.CreateModel(
            name="Client",
            fields=[
                (
                    "id",
                    models.CharField(
                        max_length=12,
                        primary_key=True,
                        serialize=False,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Z0-9]{1,12}\\Z", "It must be 1 to 12 capital letters and digits."
                            )
                        ],
                        verbose_name="user ID",
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "phone",
                    models.CharField(
                        blank=True,
                        max_length=20,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A\\+?[0-9][0-9 -]{6,18}\\Z", "It must be digits, such as +91 00000 00000."
                            )
                        ],
                    ),
                ),
                (
                    "pan",
                    accounts.encryption.EncryptedField(
                        blank=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Z]{5}[0-9]{4}[A-Z]\\Z",
                                "It must be five capital letters, four digits and a letter.",
                            )
                        ],
                        verbose_name="PAN",
                    ),
                ),
                ("address", models.TextField(blank=True)),
                ("state", models.CharField(blank=True, help_text="The place of supply, for GST.", max_length=50)),
                (
                    "demat_account",
                    models.CharField(
                        blank=True,
                        max_length=16,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A(IN|[0-9]{2})[0-9]{14}\\Z", "It must be 16 digits, or IN and 14 digits."
                            )
                        ],
                    ),
                ),
                (
                    "segments",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("NSE", "NSE"),
                                ("BSE", "BSE"),
                                ("NFO", "NFO"),
                                ("BFO", "BFO"),
                                ("CDS", "CDS"),
                                ("MCX", "MCX"),
                            ],
                            max_length=3,
                        ),
                        blank=True,
                        default=accounts.models.all_segments,
                        size=None,
                    ),
                ),
                (
                    "has_ddpi",
                    models.BooleanField(
                        default=True,
                        help_text="Without one, each sale of holdings is authorised at the depository.",
                        verbose_name="DDPI held",
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL),
                ),
            ],
        ),
        migrations.CreateModel(
            name="App",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("api_key", models.CharField(max_length=64, unique=True)),
                ("api_secret", accounts.encryption.EncryptedField()),
                (
                    "redirect_url",
                    models.CharField(
                        max_length=1000,
                        validators=[
                            django.core.validators.URLValidator(
                                ["http", "https"], message="It must be a full http:// or https:// URL."
                            )
                        ],
                        verbose_name="redirect URL",
                    ),
                ),
                (
                    "postback_url",
                    models.CharField(
                        blank=True,
                        max_length=1000,
                        validators=[
                            django.core.validators.URLValidator(
                                ["http", "https"], message="It must be a full http:// or https:// URL."
                            )
                        ],
                        verbose_name="postback URL",
                    ),
                ),
                ("name", models.CharField(default="My app", max_length=60)),
                ("read_only", models.BooleanField(default=False)),
                (
                    "static_ips",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=50),
                        blank=True,
                        default=list,
                        size=None,
                        verbose_name="static IPs",
                    ),
                ),
                ("tag_as_key", models.BooleanField(default=False, help_text="An order's tag is its idempotency key.")),
                (
                    "algo_id",
                    models.CharField(
                        blank=True,
                        max_length=20,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_-]+\\Z", "It must be letters, digits, hyphens and underscores."
                            )
                        ],
                    ),
                ),
                ("may_renew", models.BooleanField(default=False, help_text="Approved for refresh tokens.")),
                (
                    "orders_per_second",
                    models.IntegerField(default=10, validators=[django.core.validators.MinValueValidator(1)]),
                ),
                (
                    "order_burst",
                    models.IntegerField(default=10, validators=[django.core.validators.MinValueValidator(1)]),
                ),
                (
                    "orders_per_minute",
                    models.IntegerField(default=400, validators=[django.core.validators.MinValueValidator(1)]),
                ),
                (
                    "orders_per_day",
                    models.IntegerField(default=5000, validators=[django.core.validators.MinValueValidator(1)]),
                ),
                (
                    "quotes_per_second",
                    models.IntegerField(default=1, validators=[django.core.validators.MinValueValidator(1)]),
                ),
                (
                    "historical_per_second",
                    models.IntegerField(default=3, validators=[django.core.validators.MinValueValidator(1)]),
                ),
                (
                    "others_per_second",
                    models.IntegerField(default=10, validators=[django.core.validators.MinValueValidator(1)]),
                ),
                (
                    "client",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="apps", to="accounts.client"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RecoveryCode",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="recovery_codes",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RefreshToken",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("reference", models.UUIDField(default=uuid.uuid4)),
                ("address", models.TextField(blank=True)),
                ("device", models.TextField(blank=True)),
                ("app", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="accounts.app")),
                ("client", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="accounts.client")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="AccessToken",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("reference", models.UUIDField(default=uuid.uuid4)),
                ("address", models.TextField(blank=True)),
                ("device", models.TextField(blank=True)),
                ("app", models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="accounts.app")),
                ("client", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="accounts.client")),
                (
                    "refresh_token",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, to="accounts.refreshtoken"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RequestToken",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("app", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="accounts.app")),
                ("client", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="accounts.client")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ResetToken",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "enrols",
                    models.BooleanField(
                        default=False, help_text="An invitation, which also sets up the authenticator."
                    ),
                ),
                ("client", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="accounts.client")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddIndex(
            model_name="user",
            index=models.Index(django.db.models.functions.text.Lower("email"), name="user_email"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="user",
            trigger=pgtrigger.compiler.Trigger(
                name="note_login_change",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.is_active <> NEW.is_active)",
                    func="\n            INSERT INTO accounts_loginchange (transaction_id, client_id) SELECT txid_current(), id FROM accounts_client WHERE user_id = OLD.id\n            ON CONFLICT (client_id) DO UPDATE SET transaction_id = excluded.transaction_id;\n            RETURN NULL;\n        ",
                    hash="cf490f2d293e1bb557bf275099e79ba83abe13d2",
                    operation="UPDATE",
                    pgid="pgtrigger_note_login_change_90147",
                    table="accounts_user",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="client",
            index=models.Index(
                django.db.models.functions.comparison.Collate(django.db.models.functions.text.Lower("name"), "C"),
                name="client_name",
            ),
        ),
        migrations.AddIndex(
            model_name="client",
            index=models.Index(
                django.db.models.functions.text.Right(
                    django.db.models.functions.text.Replace(
                        django.db.models.functions.text.Replace("phone", models.Value(" ")), models.Value("-")
                    ),
                    10,
                ),
                name="client_phone",
            ),
        ),
        migrations.AddConstraint(
            model_name="client",
            constraint=models.CheckConstraint(
                condition=models.Q(("id__regex", "\\A[A-Z0-9]{1,12}\\Z")), name="client_id_plain"
            ),
        ),
        migrations.AddConstraint(
            model_name="app",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("orders_per_second__lte", 10), models.Q(("algo_id", ""), _negated=True), _connector="OR"
                ),
                name="fast_app_is_registered",
                violation_error_message="More than 10 orders a second needs an algo id.",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="app",
            trigger=pgtrigger.compiler.Trigger(
                name="note_login_change",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n            INSERT INTO accounts_loginchange (transaction_id, client_id) SELECT txid_current(), OLD.client_id\n            ON CONFLICT (client_id) DO UPDATE SET transaction_id = excluded.transaction_id;\n            RETURN NULL;\n        ",
                    hash="fdede57178cb2e4e678928428eb14774b1d273b6",
                    operation="UPDATE",
                    pgid="pgtrigger_note_login_change_57f77",
                    table="accounts_app",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="accesstoken",
            trigger=pgtrigger.compiler.Trigger(
                name="note_login_change",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.expires_at > now())",
                    func="\n            INSERT INTO accounts_loginchange (transaction_id, client_id) SELECT txid_current(), OLD.client_id\n            ON CONFLICT (client_id) DO UPDATE SET transaction_id = excluded.transaction_id;\n            RETURN NULL;\n        ",
                    hash="247e5e63f03d6d3e0c0cdf234d82381fa16ee966",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_note_login_change_94f78",
                    table="accounts_accesstoken",
                    when="AFTER",
                ),
            ),
        ),
    ]
