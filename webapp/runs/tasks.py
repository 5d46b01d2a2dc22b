from typing import Any

from webapp.celery import app
from webapp.jobs.execution import execute
from webapp.runs import services, sweeps
from webapp.runs.models import Run, SweepPart


@app.task(name=Run.task_name, bind=True)
def simulate(task: Any, pk: int) -> None:
    execute(Run, pk, services.simulate, task.request.hostname or "")


@app.task(name=SweepPart.task_name, bind=True)
def simulate_part(task: Any, pk: int) -> None:
    execute(SweepPart, pk, sweeps.simulate_part, task.request.hostname or "")
