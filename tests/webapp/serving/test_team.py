"""One real installation of each kind, shared. Its schedule waits for the minute while the other tests abuse it."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from xml.etree import ElementTree

import psutil
import pytest
import requests

from tests.fixtures.processes import wait_for
from tests.fixtures.receivers import receiving
from tests.fixtures.server import BACKENDS, WHATIF, environment, serving
from tests.fixtures.services import new_database, running_redis
from tests.webapp.builders import a_dump, a_node, a_pod, a_scenario
from tests.webapp.serving.interference import import_dump, runs_held, workers

FULL = a_dump(a_node("n1"), a_node("n2"), a_pod("web-1", "n1"), a_pod("web-2", "n2", cpu="4"))
CHECK = a_scenario(expect={"maxPending": 0})
SEND_AGAIN = """
from webapp.jobs.services import send
from webapp.runs.models import Run
assert all([send(run) for run in Run.objects.filter(pk__in={}) for _ in range(2)])
"""


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in BACKENDS])
def team(request, tmp_path_factory):
    folder, variables = tmp_path_factory.mktemp("team"), {"WHATIF_JOB_LOST_SECONDS": "8"}
    with ExitStack() as stack:
        redis = request.param != "embedded" and stack.enter_context(running_redis(folder))
        if redis:
            variables |= {
                "REDIS_URL": redis.url,
                "DATABASE_URL": new_database(request.getfixturevalue("postgres_server")),
            }
        server = stack.enter_context(serving(folder, **variables))
        server.redis, server.hook, api = redis, stack.enter_context(receiving()), server.api
        import_dump(api, cluster="prod")
        api.post("destinations/", json={"name": "ops", "kind": "webhook", "target": server.hook.url})
        fields = {"name": "every minute", "cluster": "prod", "cron": "* * * * *", "timeZone": "Asia/Kolkata"}
        fields |= {"scenario": api.post("scenarios/", json=CHECK)["id"], "destinations": ["ops"], "enabled": False}
        server.schedule = f"schedules/{api.post('schedules/', json=fields)['id']}/"
        assert rerun_now(server)["state"] == "passed"
        import_dump(api, FULL, cluster="prod")
        assert api.request("PATCH", server.schedule, json={"enabled": True}).ok
        yield server


def rerun_now(server):
    started = wait_for("its turn", lambda: server.api.request("POST", f"{server.schedule}run/"))
    path = f"reruns/{started.json()['id']}/"
    return wait_for("a verdict", lambda: (rerun := server.api.get(path))["state"] != "pending" and rerun)


def lose_every_message(server):
    if server.redis:
        server.redis.stop()
        server.redis.start()
    else:
        shutil.rmtree(server.data_dir / "queues" / "runs", ignore_errors=True)


def test_fifty_runs_at_once_each_end_exactly_once(team):
    snapshot = import_dump(team.api)

    with ThreadPoolExecutor(10) as pool:
        paths = list(pool.map(lambda _: team.api.start_run(snapshot, a_scenario()), range(50)))

    assert {(run["status"], run["attempts"]) for run in map(team.api.wait, paths)} == {("succeeded", 1)}
    assert team.api.get(f"{paths[-1]}result/")["evictions"][0]["to"] == "n2"
    assert list(team.data_dir.glob("files/uploads/*")) == []
    assert "Traceback" not in team.log


def test_twin_requests_with_one_key_start_one_run(team):
    request = {"json": {"snapshot": import_dump(team.api), "document": CHECK}, "headers": {"Idempotency-Key": "twin"}}

    with ThreadPoolExecutor(6) as pool:
        runs = set(pool.map(lambda _: team.api.post("runs/", **request)["id"], range(6)))

    assert len(runs) == team.api.get(f"runs/?snapshot={request['json']['snapshot']}")["count"] == 1


def test_a_pipeline_pushes_runs_and_exits_by_the_verdict(team, tmp_path):
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle/dump.json").write_bytes(a_dump())
    (tmp_path / "check.json").write_text(json.dumps(CHECK))

    def whatif(*arguments):
        options = {"cwd": tmp_path, "env": environment(WHATIF_TOKEN=team.token), "text": True, "capture_output": True}
        return subprocess.run([WHATIF, *arguments, "--server", team.url, "--scenario", "check.json"], **options)

    assert "has 2 nodes and 1 pod" in whatif("push", "--cluster", "ci", "--snapshot", "bundle").stdout
    passing, failing = whatif("run", "--cluster", "ci"), whatif("run", "--cluster", "prod", "-o", "junit")

    assert passing.returncode == 0 and f"[Full result](<{team.url}/runs/" in passing.stdout
    assert failing.returncode == 1 and ElementTree.fromstring(failing.stdout).get("failures") == "1"


def test_a_sweep_loses_its_worker_and_holds_up_nothing(team):
    api, nodes = team.api, [a_node(f"n{i:02}") for i in range(24)]
    snapshot = import_dump(api, a_dump(*nodes, a_pod("web-1", "n07")))
    wait_for("the pool", lambda: len(workers(team, "sweeps")) == 3)
    paused = workers(team, "sweeps")[0]
    paused.suspend()  # so that the run splits before any part starts
    sweep = api.start_run(snapshot, a_scenario({"drain": {}}, sweep={"each": "node"}))
    wait_for("the split", lambda: "24 variants" in api.get(sweep)["activity"])
    with runs_held(team):
        paused.resume()
        wait_for("a part to start", lambda: "parts done" in api.get(sweep)["activity"])
        assert api.wait(api.start_run(import_dump(api), a_scenario()))["status"] == "succeeded"
    paused.kill()

    assert api.wait(sweep)["status"] == "succeeded"
    variants = [variant["name"] for variant in api.get(f"{sweep}result/")["sweep"]["variants"]]
    assert variants[0] == "n07" and sorted(variants) == [node["metadata"]["name"] for node in nodes]


@pytest.mark.parametrize("victims", [slice(1, None), slice(0, 1)], ids=["the pool", "the whole worker"])
def test_runs_survive_twin_messages_a_broker_restart_and_sigkill(team, victims):
    api = team.api
    snapshot = import_dump(api)  # A new one, which no worker has in memory.
    with runs_held(team):
        runs = [api.start_run(snapshot, a_scenario()) for _ in range(2)]
        assert [api.wait(run, "running")["status"] for run in runs] == ["running"] * 2
        runs.append(api.start_run(snapshot, a_scenario()))
        if victims.start:
            team.whatif("manage", "shell", "-c", SEND_AGAIN.format([int(run.split("/")[1]) for run in runs]))
        else:
            lose_every_message(team)
        doomed = workers(team, "runs")[victims]
    for process in doomed:
        process.kill()
    psutil.wait_procs(doomed, timeout=5)

    assert [(run["status"], run["attempts"]) for run in map(api.wait, runs)] == [("succeeded", n) for n in (2, 2, 1)]


def test_a_run_is_accepted_while_the_broker_is_down(team):
    snapshot, queue = import_dump(team.api), team.data_dir / "queues" / "runs"
    if team.redis:
        team.redis.stop()
        run = team.api.start_run(snapshot, a_scenario())
        team.redis.start()
    else:
        worker = workers(team, "runs")[0]
        worker.suspend()
        run = team.api.start_run(snapshot, a_scenario())
        assert list(queue.iterdir())
        lose_every_message(team)
        worker.resume()

    assert (team.api.wait(run)["status"], team.api.get(run)["attempts"]) == ("succeeded", 1)


def test_the_schedule_fires_by_the_clock_and_alerts_once_when_its_verdict_flips(team):
    wait_for("the alert", lambda: team.api.get("deliveries/?status=delivered")["count"], patience=240)

    assert rerun_now(team)["state"] == "failed"
    assert team.api.get("deliveries/")["count"] == 1
    [alert] = [json.loads(request.body) for request in team.hook.requests]
    assert (alert["previous"], alert["state"]) == ("passed", "failed")
    assert "Pending pods went from 0 to 1." in alert["changes"]
    metrics = requests.get(f"{team.url}/metrics", headers={"Authorization": f"Bearer {team.token}"}).text
    assert 'whatif_schedule_verdict{cluster="prod",schedule="every minute",state="failed"} 1.0' in metrics
    assert "\nwhatif_beat_timestamp_seconds " in metrics
