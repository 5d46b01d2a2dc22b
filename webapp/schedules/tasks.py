from webapp.celery import app
from webapp.schedules import reruns, retention, timing


@app.task(name=timing.TASK)
def fire(pk: int) -> None:
    reruns.fire_by_clock(pk)


@app.task(name="schedules.catch_up")
def catch_up() -> None:
    reruns.catch_up()


@app.task(name="schedules.prune")
def prune() -> None:
    retention.prune()
