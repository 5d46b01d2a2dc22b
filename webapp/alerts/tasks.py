from webapp.alerts import deliveries
from webapp.celery import app


@app.task(name=deliveries.TASK)
def deliver(pk: int) -> None:
    deliveries.deliver(pk)


@app.task(name="alerts.send_due")
def send_due() -> None:
    deliveries.send_due()
