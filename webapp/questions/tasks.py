from typing import Any

from webapp.celery import app
from webapp.jobs.execution import execute
from webapp.questions import services
from webapp.questions.models import Question


@app.task(name=Question.task_name, bind=True)
def answer(task: Any, pk: int) -> None:
    execute(Question, pk, services.answer, task.request.hostname or "")
