from typing import Any

from webapp.celery import app
from webapp.jobs.execution import execute
from webapp.runs import services
from webapp.runs.models import Run


@app.task(name=Run.task_name, bind=True)
def simulate(task: Any, pk: int) -> None:
    execute(Run, pk, services.simulate, task.request.hostname or "")
