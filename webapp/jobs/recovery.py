"""No broker reruns a task promptly after its worker was killed, so beat does it from the database."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta

from django.apps import apps
from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from webapp.jobs.models import WAITING, Failure, Job, Status
from webapp.jobs.services import end, resume, row_of, send

LONGEST_RESEND_PAUSE = timedelta(minutes=10)


def recover() -> None:
    silent = Q(heartbeat_at__lt=timezone.now() - settings.JOB_LOST_AFTER)
    for job in _jobs(Status.RUNNING, silent):
        _take_back(job, silent, lost=True)
    _stop_overlong()
    for job in _jobs(Status.RUNNING, WAITING):
        resume(job)
    for job in _jobs(Status.QUEUED):
        if job.cancel_requested:
            end(job, row_of(job).filter(status=Status.QUEUED), Status.CANCELLED)
        elif _overdue(job) and not send(job):
            return


def release(worker: str, *, lost: bool) -> None:
    """Takes back the jobs of a worker known to be gone. An orderly stop does not count against them."""
    for job in _jobs(Status.RUNNING, Q(worker=worker)):
        _take_back(job, Q(), lost=lost)


def resend_queued() -> None:
    """Has the next recovery send every waiting job, since a stopped worker may have taken its message along."""
    for job in _jobs(Status.QUEUED):
        row_of(job).update(sent_at=None)


def job_models() -> list[type[Job]]:
    return [model for model in apps.get_models() if issubclass(model, Job)]


def _jobs(status: Status, *conditions: Q) -> Iterator[Job]:
    for model in job_models():
        yield from model._default_manager.filter(model.ready, *conditions, status=status).order_by("pk")


def _stop_overlong() -> None:
    overlong = Q(status=Status.RUNNING, started_at__lt=timezone.now() - settings.JOB_TIME_LIMIT)
    seconds = settings.JOB_TIME_LIMIT.total_seconds()
    error = f"Stopped after {seconds:,.0f} seconds. Ask a smaller question, or raise WHATIF_MAX_RUN_SECONDS."
    for model in job_models():
        for job in model._default_manager.filter(overlong):
            end(job, row_of(job).filter(overlong), Status.FAILED, failure=Failure.INPUT, error=error)


def _take_back(job: Job, still: Q, *, lost: bool) -> None:
    row = row_of(job).filter(still, status=Status.RUNNING, attempt=job.attempt)
    losses = job.attempts_lost + lost
    if job.cancel_requested:
        end(job, row, Status.CANCELLED)
    elif losses >= settings.JOB_MAX_ATTEMPTS:
        error = f"The worker died on each of {losses} attempts. The usual cause is too little memory: give it more."
        end(job, row, Status.FAILED, failure=Failure.INTERNAL, error=error, attempts_lost=losses)
    else:
        activity = "Its worker stopped; waiting for another"
        row.update(
            status=Status.QUEUED, attempts_lost=losses, sent_at=None, started_at=None, progress=0, activity=activity
        )


def _overdue(job: Job) -> bool:
    if job.sent_at is None:
        return True
    # The pause doubles, so that a long backlog does not flood the broker with copies.
    pause = max(settings.JOB_LOST_AFTER, min(job.sent_at - job.created_at, LONGEST_RESEND_PAUSE))
    return timezone.now() - job.sent_at > pause
