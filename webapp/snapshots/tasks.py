from typing import Any

from webapp.celery import app
from webapp.jobs.execution import execute
from webapp.snapshots import services, uploads
from webapp.snapshots.models import Snapshot


@app.task(name=Snapshot.task_name, bind=True)
def import_snapshot(task: Any, pk: int) -> None:
    execute(Snapshot, pk, services.import_upload, task.request.hostname or "")


@app.task(name="snapshots.remove_stray_uploads")
def remove_stray_uploads() -> None:
    uploads.remove_stray_uploads()
