from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from simulator.ingest import snapshot_of
from simulator.scenario import parse_scenario, run_scenario
from tests.webapp.builders import a_dump, a_file, a_node, a_pod, a_scenario, queue_run, upload
from webapp.jobs import recovery, services
from webapp.jobs.execution import claim
from webapp.runs.models import Run, SweepPart

# Only n13's pod is too large for any other node.
CLUSTER = [a_node(f"n{i:02}") for i in range(20)]
CLUSTER += [a_pod(f"web-{i}", f"n{i:02}", "4" if i == 13 else "1") for i in range(20)]
EACH_NODE = a_scenario({"drain": {}}, sweep={"each": "node"})
LONG_AGO = timezone.now() - timedelta(minutes=30)


@pytest.fixture
def split(api, run_jobs):
    """Queues a sweep and returns its run, once that has handed its parts over."""

    def start(document=EACH_NODE):
        run = queue_run(api, upload(api, a_file(a_dump(*CLUSTER))), document)
        run_jobs("quick", "runs")
        return Run.objects.get(pk=run)

    return start


def state(api, run):
    return api.get(f"/api/v1/runs/{run.pk}/").json()


def test_parts_merge_to_what_one_process_answers(api, split, run_jobs):
    run = split()
    for part in run.parts.all():
        services.send(part)  # a second copy of each message
    run_jobs("sweeps", most=1)
    assert (state(api, run)["status"], state(api, run)["activity"]) == ("running", "Trying variants: 1 of 3 parts done")
    assert 0.3 < state(api, run)["progress"] < 0.4
    run_jobs()

    alone = msgspec.json.decode(msgspec.json.encode(run_scenario(snapshot_of(CLUSTER), parse_scenario(EACH_NODE))))
    assert api.get(f"/api/v1/runs/{run.pk}/result/").json() | {"seconds": 0} == alone | {"seconds": 0}
    assert alone["sweep"]["variants"][0]["name"] == "n13"
    assert state(api, run)["outcome"] == "problem" and not SweepPart.objects.exists()


def test_a_plain_run_does_not_wait_for_a_sweep(api, split, run_jobs):
    sweep = split()
    plain = Run(pk=queue_run(api, sweep.snapshot_id, a_scenario({"drain": {"nodes": ["n01"]}})))
    run_jobs("runs")

    assert [state(api, run)["status"] for run in (sweep, plain)] == ["running", "succeeded"]


def test_cancelling_a_sweep_drops_its_parts(api, split, run_jobs):
    run = split()

    assert api.post(f"/api/v1/runs/{run.pk}/cancel/").json()["status"] == "cancelled"
    run_jobs()
    assert state(api, run)["status"] == "cancelled" and not SweepPart.objects.exists()


@pytest.mark.parametrize(("attempts", "status"), [(3, "succeeded"), (1, "failed")])
def test_a_part_whose_worker_died_is_tried_again_or_fails_the_run(api, split, run_jobs, settings, attempts, status):
    settings.JOB_MAX_ATTEMPTS = attempts
    run = split()
    lost = claim(SweepPart, run.parts.order_by("pk")[1].pk)
    services.row_of(lost).update(heartbeat_at=LONG_AGO)
    run_jobs()
    assert state(api, run)["status"] == "running"

    recovery.recover()
    run_jobs()

    assert state(api, run)["status"] == status
    assert ("worker died" in (state(api, run)["error"] or "")) == (status == "failed")


def test_a_run_is_resumed_though_the_last_worker_died_before_telling_it(api, split, run_jobs, monkeypatch):
    run = split()
    monkeypatch.setattr("webapp.runs.sweeps.part_ended", lambda part: None)
    run_jobs()
    assert state(api, run)["status"] == "running"

    recovery.recover()
    run_jobs()

    assert state(api, run)["status"] == "succeeded"


def test_bad_input_in_a_part_fails_the_run_as_bad_input(api, split, run_jobs):
    values = [[f"n{i:02}"] for i in range(10)] + [["n99"]]
    run = split(a_scenario({"drain": {}}, sweep={"each": "value", "field": "steps[0].drain.nodes", "values": values}))
    run_jobs()

    assert state(api, run)["failure"] == "input" and "n99" in state(api, run)["error"]


def test_a_run_past_the_time_limit_fails_with_the_fix(api, split, run_jobs, settings):
    run = split()
    settings.JOB_TIME_LIMIT = timedelta(minutes=10)
    services.row_of(run).update(started_at=LONG_AGO)
    recovery.recover()
    run_jobs()

    assert "Stopped after 600 seconds" in state(api, run)["error"] and not SweepPart.objects.exists()
