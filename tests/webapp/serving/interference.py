"""Ways to catch a real server's workers in mid-run."""

import os
from contextlib import contextmanager, suppress

import psutil
from kombu import Connection

from tests.fixtures.processes import alive
from tests.webapp.builders import a_dump
from webapp.celery import app
from webapp.runs.models import Run


def import_dump(api, dump=None, **fields):
    snapshot = api.upload(dump or a_dump(), **fields)
    assert api.wait(f"snapshots/{snapshot}/")["status"] == "succeeded"
    return snapshot


def hold_runs(server):
    """A run that starts now hangs until it is killed, opening a pipe where the newest snapshot should be.

    Returns the function that puts the snapshot back.
    """
    stored = max(server.data_dir.glob("files/snapshots/*/*-snapshot"), key=os.path.getmtime)
    aside = stored.rename(server.data_dir / f"aside-{stored.parent.name}")
    os.mkfifo(stored)
    return lambda: aside.replace(stored)


@contextmanager
def runs_held(server):
    release = hold_runs(server)
    yield
    release()


def workers(server, queue):
    """The main process, then its pool."""
    processes = {}
    for process in alive(server.descendants()):
        with suppress(psutil.NoSuchProcess):
            if f"--queues={queue}" in process.cmdline():
                processes[process] = process.ppid()
    pids = {process.pid for process in processes}
    return sorted(processes, key=lambda process: processes[process] in pids)


def send_again(server, *paths):
    """Delivers the message of each run twice more, through the server's own broker."""
    url, options = "filesystem://localhost", {"transport": "webapp.jobs.broker:Transport"}
    options["transport_options"] = {"folder": str(server.data_dir / "queues")}
    with Connection(server.redis.url) if server.redis else Connection(url, **options) as connection:
        for path in paths * 2:
            app.send_task(Run.task_name, [int(path.split("/")[1])], queue="runs", connection=connection)


def lose_every_message(server):
    if server.redis:
        server.redis.stop()
        server.redis.start()
    else:
        for message in server.data_dir.glob("queues/runs/*.msg"):
            message.unlink(missing_ok=True)
