"""The Celery application: `celery -A webapp.celery worker`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")
# Django's checks import every view, which doubles the start of a worker.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

app = Celery("whatif")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
