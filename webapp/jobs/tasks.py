from webapp.celery import app
from webapp.jobs import recovery


@app.task(name="jobs.recover")
def recover() -> None:
    recovery.recover()
