from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.utils import timezone
from django_celery_beat.models import PeriodicTask


class Command(BaseCommand):
    help = "Fails unless beat has ticked lately. For a container's health check."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        lately = timezone.now() - 2 * settings.JOB_LOST_AFTER
        if not PeriodicTask.objects.filter(name="jobs.recover", last_run_at__gt=lately).exists():
            raise CommandError(f"Beat has not ticked since {lately:%H:%M:%S} UTC.")
