"""No Docker here: the file's own commands and health checks run as plain processes."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from tests.fixtures.processes import free_port, wait_for
from tests.fixtures.server import WHATIF, Api, environment
from tests.webapp.builders import a_dump, a_scenario
from webapp.jobs.models import Queue

FILE = Path(__file__).parents[3] / "docker-compose.yml"
TEXT = FILE.read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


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


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("backend", ["redis+postgres"], indirect=True)
def test_the_services_become_healthy_and_answer_a_question(tmp_path, backend):
    port, path = str(free_port()), f"{WHATIF.parent}{os.pathsep}{os.environ['PATH']}"
    variables = environment(PATH=path, WHATIF_DATA_DIR=str(tmp_path), WHATIF_JOB_LOST_SECONDS="8", **backend)
    options = {"cwd": tmp_path, "env": variables}

    def local(words):
        return [word.replace("0.0.0.0", "127.0.0.1").replace("8000", port).replace("$$", "$") for word in words]

    def healthy(name):
        kind, *words = local(SERVICES[name]["healthcheck"]["test"])
        return subprocess.run(words, shell=kind == "CMD-SHELL", capture_output=True, **options).returncode == 0

    with ExitStack() as stack:
        stack.enter_context(running(local(SERVICES["web"]["command"]), **options))
        wait_for("web", lambda: healthy("web"))
        assert not healthy("beat")
        others = [name for name, service in SERVICES.items() if "build" in service and name != "web"]
        for name in others:
            stack.enter_context(running(local(SERVICES[name]["command"]), **options))
        api = Api(f"http://127.0.0.1:{port}", subprocess.check_output([WHATIF, "token"], text=True, **options).strip())

        run = api.start_run(api.upload(a_dump()), a_scenario())

        assert api.wait(run)["status"] == "succeeded"
        for name in others:
            wait_for(name, lambda name=name: healthy(name))
