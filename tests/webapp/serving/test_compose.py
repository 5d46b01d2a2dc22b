"""The file itself. test_team.py runs its commands and health checks."""

import re
import subprocess

import pytest

from tests.fixtures.compose import FILE, SERVICES
from tests.fixtures.server import WHATIF
from webapp.jobs.models import Queue

TEXT = FILE.read_text()


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_checked_and_not_root(name):
    assert SERVICES[name]["healthcheck"]["test"]
    assert SERVICES[name]["user"] not in ("root", "0")


def test_the_file_follows_the_compose_specification():
    subprocess.run([WHATIF.with_name("check-jsonschema"), "--builtin-schema", "vendor.compose-spec", FILE], check=True)


def test_every_queue_has_a_worker():
    assert sorted(re.findall(r"--queues=(\w+)", TEXT)) == sorted(Queue.values)


def test_no_password_has_a_default():
    assert set(re.findall(r"\$\{\w*PASSWORD(..)", TEXT)) == {":?"}


@pytest.mark.xdist_group("front")
@pytest.mark.parametrize("front", ["compose"], indirect=True)
def test_a_service_that_is_not_running_is_not_healthy(front):
    assert [front.healthy(name) for name in ("web", "beat")] == [True, False]
