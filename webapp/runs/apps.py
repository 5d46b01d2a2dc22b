from typing import Any

from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "webapp.runs"

    def ready(self) -> None:
        from webapp.jobs.services import job_ended
        from webapp.runs.models import SweepPart
        from webapp.snapshots.models import Snapshot

        job_ended.connect(_import_ended, sender=Snapshot)
        job_ended.connect(_part_ended, sender=SweepPart)


def _import_ended(job: Any, **signal: Any) -> None:
    from webapp.snapshots.using import send_waiting_jobs

    send_waiting_jobs(job)


def _part_ended(job: Any, **signal: Any) -> None:
    from webapp.runs.sweeps import part_ended

    part_ended(job)
