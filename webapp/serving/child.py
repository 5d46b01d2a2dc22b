"""Celery's command line, tied to the life of `whatif serve`, which holds the other end of standard input."""

import os
import signal
import sys
import threading
import warnings

from celery.__main__ import main


def die_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)  # Our own session: this process and its pool.


if __name__ == "__main__":
    if os.getpgrp() != os.getpid():
        sys.exit("This module is for `whatif serve`. Run `celery -A webapp.celery` instead.")
    threading.Thread(target=die_with_parent, args=[os.dup(0)], daemon=True).start()
    warnings.filterwarnings("ignore", "You're running the worker with superuser")  # It would bury the sign-in link.
    main()
