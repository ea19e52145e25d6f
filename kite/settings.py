"""Settings come from the environment; `docs/running/settings.md` lists them."""

import json
import os
from hashlib import sha256
from pathlib import Path

import django_stubs_ext
import environ
import platformdirs

from common.ipc import keepalive
from marketdata.venues import VENUES

django_stubs_ext.monkeypatch()
env = environ.Env()

DATA_DIR = Path(env.str("KITE_DATA_DIR", "") or platformdirs.user_data_path("kite") / "demo").expanduser().resolve()

# A running demo leaves its settings in its folder. A deployment has a secret of its own, and never reads them.
DEMO_SETTINGS_FILE = DATA_DIR / "settings.json"
if "KITE_SECRET_KEY" not in os.environ and DEMO_SETTINGS_FILE.exists():
    os.environ.update(json.loads(DEMO_SETTINGS_FILE.read_text()))

SECRET_KEY = env.str("KITE_SECRET_KEY", "")
IS_CONFIGURED = bool(SECRET_KEY)
# Fernet keys, newest first: the first encrypts, any of them decrypts.
ENCRYPTION_KEYS = env.list("KITE_ENCRYPTION_KEYS", default=[])
SANDBOX = env.bool("KITE_SANDBOX", default=not IS_CONFIGURED)
NAMESPACE = env.str("KITE_NAMESPACE", "kite")
RUN_DIR = Path(env.str("KITE_RUN_DIR", "/run/kite"))
# Where other hosts reach this one's RMS. Unset, it listens only on its Unix socket.
RMS_HOST = env.str("KITE_RMS_HOST", "")
RMS_PORT = env.int("KITE_RMS_PORT", 0)
# Each long-lived process has a name, and a private address for its metrics. A process that it starts has neither.
PROCESS = os.environ.pop("KITE_PROCESS", "")
PROCESSES = env.dict("KITE_PROCESSES", default={})

FIX_LINES = env.json("KITE_FIX_LINES", default=[])
FIX_RESET_AFTER_S = env.float("KITE_FIX_RESET_AFTER_S", 60)
ORDER_LIMITS = env.json("KITE_ORDER_LIMITS", default={})
LOGINS_PER_S = env.float("KITE_LOGINS_PER_S", 4)
TRIGGER_ORDERS_PER_S = env.float("KITE_TRIGGER_ORDERS_PER_S", 1000)
FEED_LINES = env.list("KITE_FEED_LINES", default=[])
FEED_RECOVERY = env.list("KITE_FEED_RECOVERY", default=[])
STRICT = SANDBOX and env.bool("KITE_STRICT", default=False)
TICKER_FLUSH_S = env.float("KITE_TICKER_FLUSH_S", 1 if STRICT else 0.25)
TICKER_ADMISSIONS_PER_S = env.float("KITE_TICKER_ADMISSIONS_PER_S", 500)
VENUE = env.str("KITE_VENUE", "") or "sandbox.adapter.SimulatedVenue"
EXCHANGE_URL = env.str("KITE_EXCHANGE_URL", "")
EXCHANGE_TOKEN = env.str("KITE_EXCHANGE_TOKEN", "")
LOCKSTEP_DIR = env.str("KITE_LOCKSTEP_DIR", "") if SANDBOX else ""
QUOTES_ON_DEMAND = bool(LOCKSTEP_DIR) and env.bool("KITE_QUOTES_ON_DEMAND", default=False)
STEPPED_CLOCK = SANDBOX and env.bool("KITE_STEPPED_CLOCK", default=False)
PAYMENT_SECRET = env.str(
    "KITE_PAYMENT_SECRET", sha256(f"payments {SECRET_KEY}".encode()).hexdigest() if SANDBOX else ""
)
POSTBACK_ALLOW_LOOPBACK = env.bool("KITE_POSTBACK_ALLOW_LOOPBACK", default=False)
REQUIRE_MARKET_PROTECTION = env.bool("KITE_REQUIRE_MARKET_PROTECTION", default=STRICT)

ALLOWED_HOSTS = env.list("KITE_ALLOWED_HOSTS", default=["127.0.0.1", "localhost"])
TRUSTED_PROXIES = env.list("KITE_TRUSTED_PROXIES", default=[])
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = not SANDBOX
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
if not SANDBOX:
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
# Browsers share cookies between ports, so two demos on one machine need different names.
SESSION_COOKIE_NAME = f"{NAMESPACE}_session"
CSRF_COOKIE_NAME = f"{NAMESPACE}_csrf"
CSRF_FAILURE_VIEW = "accounts.login_page.csrf_failure"
APPEND_SLASH = False
DATA_UPLOAD_MAX_NUMBER_FIELDS = 2000

INSTALLED_APPS = [
    "unfold.apps.BasicAppConfig",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.staticfiles",
    "django_otp",
    "pgtrigger",
    "rest_framework",
    "common.monitoring",
    "common.outbox",
    "accounts",
    "marketdata",
    "marketdata.candles",
    "marketdata.renames",
    "marketdata.tape",
    "marketdata.watchlists",
    "ledger",
    "risk",
    "orders",
    "orders.gateway",
    "orders.baskets",
    "notifications",
    "funds",
    "triggers",
    "settlement",
    "settlement.documents",
    "settlement.proposals",
    "reconciliation",
    "backoffice",
    "backoffice.reports",
    "backoffice.archive",
    "ops",
    "console",
    "console.jobs",
    "dashboard",
    "drf_spectacular_sidecar",
    "kite",
    "kite.openapi",
    *(["sandbox"] if SANDBOX else []),
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
AUTH_USER_MODEL = "accounts.User"
PASSWORD_HASHERS = ["accounts.hashers.SingleCoreArgon2"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
ROOT_URLCONF = "kite.urls"
STATIC_URL = "/static/"
# Files are served from the installed packages, so a deployment has nothing to collect.
WHITENOISE_USE_FINDERS = True
WHITENOISE_IMMUTABLE_FILE_TEST = r"/dashboard/.+-[0-9A-Z]{8}\.\w+$"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

DATABASES = {"default": env.db_url_config(env.str("DATABASE_URL", "") or "postgresql:///kite")}
DATABASES["default"] |= {"ENGINE": "common.db", "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL = env.str("REDIS_URL", "") or "redis://127.0.0.1"
CACHES: dict[str, dict[str, object]] = {
    "default": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": REDIS_URL, "KEY_PREFIX": NAMESPACE}
}
CACHES["default"]["OPTIONS"] = dict.fromkeys(["SOCKET_TIMEOUT", "SOCKET_CONNECT_TIMEOUT"], keepalive.SILENCE_S)

WEB_URL = env.str("KITE_WEB_URL", "http://127.0.0.1:8000")
FILES_DIR = Path(env.str("KITE_FILES_DIR", "") or DATA_DIR)
INBOX_DIR = Path(env.str("KITE_INBOX_DIR", "") or FILES_DIR / "inbox")
STORAGES = {
    "default": {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"location": FILES_DIR / "documents"},
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
ARCHIVE_URL = env.str("KITE_ARCHIVE_URL", "")
ARCHIVE_DIR = Path(env.str("KITE_ARCHIVE_DIR", "") or FILES_DIR / "archive")
DAYS_ONLINE = env.int("KITE_DAYS_ONLINE", 30)
EXPIRED_OPTION_MINUTES_DAYS = env.int("KITE_EXPIRED_OPTION_MINUTES_DAYS", 365)
CLEARED_VENUES = env.list("KITE_CLEARED_VENUES", default=list(VENUES))
FILE_COLUMNS = env.json("KITE_FILE_COLUMNS", default={})
NOTE_CERTIFICATE = env.str("KITE_NOTE_CERTIFICATE", "")
NOTE_CERTIFICATE_PASSWORD = env.str("KITE_NOTE_CERTIFICATE_PASSWORD", "")
NOTE_FONTS = env.str("KITE_NOTE_FONTS", "")
AUTOMATIC_EOD = env.bool("KITE_AUTOMATIC_EOD", default=True)
RETURN_IDLE_FUNDS = env.bool("KITE_RETURN_IDLE_FUNDS", default=not SANDBOX)
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700

vars().update(env.email_url("KITE_EMAIL_URL", f"filemail:///{FILES_DIR}/mailbox" if SANDBOX else "smtp://localhost:25"))
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.str("KITE_EMAIL_FROM", "kite@localhost")

TIME_ZONE = "Asia/Kolkata"
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["accounts.authentication.AccessTokenAuthentication"],
    "DEFAULT_RENDERER_CLASSES": ["common.http.drf.EnvelopeRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.FormParser"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "common.http.drf.IgnoreAccept",
    "EXCEPTION_HANDLER": "common.http.drf.handle_exception",
}

CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://", 1)
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "global_keyprefix": f"{NAMESPACE}:",
    "socket_connect_timeout": keepalive.SILENCE_S,
    "socket_keepalive": True,
    "socket_keepalive_options": keepalive.TCP_OPTIONS,
}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_ACCEPT_CONTENT = CELERY_RESULT_ACCEPT_CONTENT = ["json"]
CELERY_BEAT_SCHEDULER = "kite.celery:Scheduler"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
# Otherwise each sweep would open a connection to Postgres.
CELERY_DB_REUSE_MAX = 10_000
# Each task, and the seconds between its runs.
_EVERY_S = {
    "common.outbox.tasks.sweep": 1,
    "common.outbox.tasks.prune": 600,
    "accounts.tasks.delete_expired": 600,
    "marketdata.candles.tasks.prune": 3600,
    "console.tasks.expire": 300,
    "orders.tasks.forget_expired_keys": 600,
    "orders.baskets.tasks.forget_placements": 600,
    "orders.notifications.tasks.announce_fills": 2,
    "orders.notifications.tasks.prune": 600,
    "orders.triggers.tasks.keep_up": 30,
    "reconciliation.tasks.reconcile": 60,
    "backoffice.tasks.close_when_due": 20,
    "backoffice.documents.tasks.issue_pending": 60,
    "console.backoffice.tasks.resume_jobs": 60,
    **({"sandbox.tasks.follow_listings": 2, "sandbox.tasks.deliver_files": 5} if SANDBOX else {}),
}
# A run that has waited long is dropped, so that they cannot pile up behind a busy worker.
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": seconds, "options": {"expires": max(seconds, 5)}}
    for task, seconds in _EVERY_S.items()
}

_SECRETS = [
    SECRET_KEY,
    *ENCRYPTION_KEYS,
    PAYMENT_SECRET,
    EXCHANGE_TOKEN,
    NOTE_CERTIFICATE_PASSWORD,
    *(line.get("password", "") for line in FIX_LINES),
]
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": "common.monitoring.logs.Redacting", "secrets": _SECRETS},
        "json": {"()": "common.monitoring.logs.Json", "secrets": _SECRETS, "process": PROCESS},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json" if PROCESS else "plain"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
    "loggers": {
        "django": {"level": "INFO"},
        "django.request": {"level": "ERROR"},
        "celery": {"level": "WARNING"},
        "kombu": {"level": "WARNING"},
    },
}
