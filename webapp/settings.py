"""Settings, all from the environment. With none: SQLite, the embedded broker and a generated key, on loopback."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured

from webapp.datadir import data_dir, secret_key

django_stubs_ext.monkeypatch()
env = environ.Env()


def _positive(name: str, default: int) -> int:
    text = env.str(name, "") or str(default)
    if not text.isdecimal() or not int(text):
        raise ImproperlyConfigured(f"{name} is {text!r}. Give a whole number above 0, such as {default}.")
    return int(text)


DATA_DIR = data_dir()
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

DEBUG = env.bool("WHATIF_DEBUG", False)
SECRET_KEY = env.str("WHATIF_SECRET_KEY", "") or secret_key(DATA_DIR)

# Address and transport security

PUBLIC_URL: str = env.str("WHATIF_URL", "").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_public.scheme not in ("http", "https") or not _public.hostname or _public.path):
    raise ImproperlyConfigured(
        f"WHATIF_URL is {PUBLIC_URL!r}. Give a scheme and host, as in https://whatif.example.com"
    )
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *env.list("WHATIF_ALLOWED_HOSTS", default=[])]
if _public.hostname:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]

BEHIND_HTTPS = _public.scheme == "https"
if BEHIND_HTTPS:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# Cookies ignore ports, so the default names would clash with any other Django site on localhost.
SESSION_COOKIE_NAME = "whatif_session"
CSRF_COOKIE_NAME = "whatif_csrf"
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)

# Django

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_celery_beat",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "knox",
    "rest_framework",
    "webapp.accounts",
    "webapp.clusters",
    "webapp.jobs",
    "webapp.pages",
    "webapp.runs",
    "webapp.scenarios",
    "webapp.snapshots",
]
MIDDLEWARE = [
    "webapp.middleware.health_check",
    "django.middleware.security.SecurityMiddleware",
    "webapp.middleware.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "webapp.accounts.sign_in.SignInRequiredMiddleware",
    "webapp.accounts.roles.RoleMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "webapp.urls"
APPEND_SLASH = False  # A client that follows the redirect turns its POST into a GET, and sees a success.
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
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
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": env.str("WHATIF_LOG_LEVEL", "WARNING").upper()},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}

# Database and files

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
_database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "whatif.sqlite3"}
if env.str("DATABASE_URL", ""):
    _database = env.db_url("DATABASE_URL")
if _database.get("ENGINE") == "django.db.backends.sqlite3":
    # Without all three, concurrent writers fail with "database is locked".
    _database["OPTIONS"] = {"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE", "timeout": 20}
elif _database.get("ENGINE") == "django.db.backends.postgresql":
    _database |= {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
    _database["OPTIONS"] = {"connect_timeout": 10} | _database.get("OPTIONS", {})
else:
    raise ImproperlyConfigured("DATABASE_URL must look like postgres://USER:PASSWORD@HOST:5432/NAME")
DATABASES = {"default": _database}

MEDIA_ROOT = DATA_DIR / "files"
FILE_UPLOAD_TEMP_DIR = DATA_DIR / "incoming"  # Not /tmp, where what a killed server left would stay.
FILE_UPLOAD_TEMP_DIR.mkdir(mode=0o700, exist_ok=True)
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
MAX_UPLOAD_BYTES = _positive("WHATIF_MAX_UPLOAD_MIB", 2048) * 2**20
DATA_UPLOAD_MAX_MEMORY_SIZE = _positive("WHATIF_MAX_SCENARIO_MIB", 16) * 2**20
DATA_UPLOAD_MAX_NUMBER_FILES = _positive("WHATIF_MAX_UPLOAD_FILES", 5000)
DATA_UPLOAD_MAX_NUMBER_FIELDS = DATA_UPLOAD_MAX_NUMBER_FILES + 1000  # a folder upload sends a path with each file

# Accounts

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "/"
SIGN_IN_LINK_LIFETIME = timedelta(hours=24)
KNOX_TOKEN_MODEL = "knox.AuthToken"
REST_KNOX = {"AUTH_HEADER_PREFIX": "Bearer", "TOKEN_PREFIX": "whatif_"}

# API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "webapp.accounts.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["webapp.accounts.roles.HasRole"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": [
        "webapp.api.parsers.JSONParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_FILTER_BACKENDS": [
        "django_filters.rest_framework.DjangoFilterBackend",
        "rest_framework.filters.SearchFilter",
    ],
    "DEFAULT_PAGINATION_CLASS": "webapp.api.paging.Paging",
    "DEFAULT_SCHEMA_CLASS": "webapp.api.schema.Schema",
    "EXCEPTION_HANDLER": "webapp.api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "kube-whatif",
    "DESCRIPTION": "Import cluster snapshots, store scenarios and run one against the other.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["webapp.accounts.roles.HasRole"],
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enums", "webapp.api.schema.add_structs"],
}

# Jobs

JOB_LOST_AFTER = timedelta(seconds=_positive("WHATIF_JOB_LOST_SECONDS", 60))
JOB_MAX_ATTEMPTS = _positive("WHATIF_JOB_MAX_ATTEMPTS", 3)
JOB_TIME_LIMIT = timedelta(seconds=_positive("WHATIF_MAX_RUN_SECONDS", 3600))
_recover_every = JOB_LOST_AFTER / 4

_redis_url = env.str("REDIS_URL", "")
CELERY_BROKER_URL = _redis_url or "filesystem://localhost"
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"socket_connect_timeout": 3, "socket_timeout": 10}
if not _redis_url:
    CELERY_BROKER_TRANSPORT = "webapp.jobs.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(DATA_DIR / "queues"), "polling_interval": 0.1}
    CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
elif not _redis_url.startswith(("redis://", "rediss://", "redis+socket://")):
    raise ImproperlyConfigured("REDIS_URL must look like redis://:PASSWORD@HOST:6379/0")
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_DEFAULT_QUEUE = "quick"
CELERY_TASK_IGNORE_RESULT = True
# Recovery has failed the job by then; this frees a process that is stuck where it never looks.
CELERY_TASK_TIME_LIMIT = (JOB_TIME_LIMIT + JOB_LOST_AFTER).total_seconds()
# Together these stop a busy worker from holding a message that an idle one could take.
CELERY_TASK_ACKS_LATE = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False
CELERY_WORKER_MAX_MEMORY_PER_CHILD = 2**20  # KiB; a process that held a large cluster is replaced afterwards
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BEAT_SCHEDULER = "django_celery_beat.schedulers:DatabaseScheduler"
CELERY_BEAT_SYNC_EVERY = 1  # `check_beat` reads the time of the last tick
CELERY_BEAT_SCHEDULE = {
    name: {"task": name, "schedule": every, "options": {"expire_seconds": 60}}
    for name, every in {
        "jobs.recover": _recover_every,
        "snapshots.remove_stray_uploads": JOB_LOST_AFTER,
        "accounts.remove_expired": timedelta(days=1),
    }.items()
}
