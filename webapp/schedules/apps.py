from typing import Any

from django.apps import AppConfig


class SchedulesConfig(AppConfig):
    name = "webapp.schedules"

    def ready(self) -> None:
        from webapp.jobs.services import job_ended
        from webapp.runs.models import Run
        from webapp.snapshots.models import Snapshot

        job_ended.connect(_snapshot_ended, sender=Snapshot)
        job_ended.connect(_run_ended, sender=Run)


def _snapshot_ended(job: Any, **signal: Any) -> None:
    from webapp.schedules.reruns import fire_for_new_snapshots

    if job.cluster_id:
        fire_for_new_snapshots(cluster=job.cluster_id)


def _run_ended(job: Any, **signal: Any) -> None:
    from webapp.schedules.reruns import settle

    settle(run=job)
