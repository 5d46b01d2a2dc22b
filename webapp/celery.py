"""The Celery application: `celery -A webapp.celery worker`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")

app = Celery("whatif")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
