"""Ways to catch a real server's workers in mid-run."""

import os
from contextlib import contextmanager

from tests.fixtures.processes import alive
from tests.webapp.builders import a_dump


def import_dump(api, dump=None, **fields):
    snapshot = api.upload(dump or a_dump(), **fields)
    assert api.wait(f"snapshots/{snapshot}/")["status"] == "succeeded"
    return snapshot


@contextmanager
def runs_held(server):
    """A run that starts now hangs until it is killed, opening a pipe where the newest snapshot should be."""
    stored = max(server.data_dir.glob("files/snapshots/*/*-snapshot"), key=os.path.getmtime)
    aside = stored.rename(server.data_dir / "aside")
    os.mkfifo(stored)
    yield
    aside.replace(stored)


def workers(server, queue):
    """The main process, then its pool."""
    processes = [process for process in alive(server.descendants()) if f"--queues={queue}" in process.cmdline()]
    return sorted(processes, key=lambda process: process.ppid() != server.process.pid)
