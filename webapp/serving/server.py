"""`whatif serve`, once Django is ready: waitress in this process, Celery in others."""

from __future__ import annotations

import resource
import signal
import socket
import threading
import time
from contextlib import suppress

from django.conf import settings
from django.urls import get_resolver
from waitress.server import create_server

from simulator.errors import RunError
from webapp.accounts.services import administrator, create_sign_in_link
from webapp.jobs import recovery
from webapp.jobs.models import Queue
from webapp.serving import processes, startup
from webapp.wsgi import application


def serve(listener: socket.socket, concurrency: int) -> None:
    """Until Ctrl-C or SIGTERM. A concurrency of 0 leaves the workers and beat to somebody else."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, frame: signals.append(received))
    settings.ALLOWED_HOSTS.append(startup.remember_address(listener))
    user = administrator()
    children: list[processes.Process] = []
    try:
        if concurrency:
            children.append(processes.start_worker(Queue.QUICK, processes.QUICK_CONCURRENCY))
            children.append(processes.start_worker(Queue.RUNS, concurrency))
            children.append(processes.start_worker(Queue.SWEEPS, concurrency))
            children.append(processes.Process("beat", "beat"))
            recovery.resend_queued()
            recovery.recover()
        web = _start_web(listener)
        print(f"kube-whatif is at {startup.address()}, with its data in {settings.DATA_DIR}", flush=True)
        if concurrency:
            print(f"\nSign in (the link works once):\n\n  {startup.address()}{create_sign_in_link(user)}\n")
            print("`whatif link` prints another. Ctrl-C stops everything.", flush=True)
        while not signals:
            if not web.is_alive():
                raise RunError("The web server stopped. Its messages are above.")
            for child in children:
                child.keep_alive()
            time.sleep(0.2)
    finally:
        for child in children:
            child.stop()


def _start_web(listener: socket.socket) -> threading.Thread:
    _allow_many_open_files()
    _ = get_resolver().url_patterns  # Import the views now, not during the first request.
    server = create_server(
        application,
        sockets=[listener],
        threads=8,
        asyncore_use_poll=True,
        max_request_body_size=settings.MAX_UPLOAD_BYTES,
        clear_untrusted_proxy_headers=not settings.BEHIND_HTTPS,
        ident="kube-whatif",
    )
    thread = threading.Thread(target=server.run, name="web", daemon=True)
    thread.start()
    return thread


def _allow_many_open_files() -> None:
    """Django keeps every file of an upload open, and a support bundle has thousands."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * settings.DATA_UPLOAD_MAX_NUMBER_FILES
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
