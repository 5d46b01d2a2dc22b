from typing import Any

from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "webapp.runs"

    def ready(self) -> None:
        from webapp.jobs.services import job_ended
        from webapp.runs.models import SweepPart
        from webapp.snapshots.models import Snapshot

        job_ended.connect(_send_waiting_runs, sender=Snapshot)
        job_ended.connect(_part_ended, sender=SweepPart)


def _send_waiting_runs(job: Any, **signal: Any) -> None:
    from webapp.runs.services import send_waiting_runs

    send_waiting_runs(job)


def _part_ended(job: Any, **signal: Any) -> None:
    from webapp.runs.sweeps import part_ended

    part_ended(job)
