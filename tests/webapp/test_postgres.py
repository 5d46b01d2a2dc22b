"""Retention's queries and locks, on PostgreSQL too. The roles and the fuzzing meet it on a real server."""

import subprocess
import sys
from pathlib import Path

from tests.fixtures.server import environment

HERE = Path(__file__).parent
TESTS = ["schedules/test_retention.py"]


def test_retention(database_url):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *(HERE / test for test in TESTS)]
    done = subprocess.run(command, env=environment(TEST_DATABASE_URL=database_url), capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-8000:]
