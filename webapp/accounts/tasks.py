from django.core.management import call_command

from webapp.accounts import services
from webapp.celery import app


@app.task(name="accounts.remove_expired")
def remove_expired() -> None:
    services.remove_expired_links()
    services.remove_old_replies()
    call_command("clearsessions")
