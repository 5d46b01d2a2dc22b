"""That idle rollouts sleep changes no answer."""

import random

import pytest

from simulator.engine.roster import Roster
from tests.builders import a_workload, apply, run
from tests.custom_builders import DISKS, a_database, a_leader_worker_set, a_rollout, nodes, running


def a_release(rng, cpu):
    rolling = {"maxSurge": rng.choice([0, 1]), "maxUnavailable": rng.choice([1, 2])}
    canary = {"canary": {"steps": [{"setWeight": 50}]}}
    return [
        a_workload("api", cpu, 5, spec={"strategy": {"rollingUpdate": rolling}}),
        a_workload("db", cpu, 3, "StatefulSet"),
        a_workload("agent", cpu / 4, kind="DaemonSet"),
        a_leader_worker_set(cpu, 4, 3, rolling=rolling),
        a_rollout(cpu, 4, **rng.choice([canary, {"blueGreen": {}}])),
        a_database(2, cpu, storage={"size": "1Gi"}),
    ]


def answer(seed):
    rng = random.Random(seed)
    objects = running([*nodes(6, 4), DISKS], a_workload("filler", 1, 2), *a_release(rng, 0.5))
    release = a_release(rng, rng.choice([0.6, 0.9, 1.5]))  # the larger ones stall until there is room
    later = [{"addNodes": {"count": 3}}, {"drain": {"nodes": ["n1"]}}, {"scale": {"name": "filler", "replicas": 0}}]
    names = ("api", "db", "agent", "llm", "llm-0", "llm-2", "web", "pg")
    times = {
        "workloads": [{"name": f"default/{name}", "podStart": rng.choice([0, rng.randint(1, 60)])} for name in names]
    }
    result = run(objects, apply(*rng.sample(release, len(release))), *rng.sample(later, 3), times=times)
    assert len(result.rollouts) >= len(release)
    return result.placements, result.pending, result.rollouts, result.availability, result.duration


@pytest.mark.parametrize("seed", range(20))
def test_the_answer_is_that_of_giving_every_rollout_every_turn(seed, monkeypatch):
    quick = answer(seed)
    monkeypatch.setattr(Roster, "sleep", lambda *_: None)

    assert quick == answer(seed)


def test_a_leader_waits_for_its_followers_rollout_even_where_pods_take_no_time():
    def release(cpu):
        one_by_one = {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
        return a_leader_worker_set(cpu, 2, 2), a_workload("api", cpu, 4, spec=one_by_one)

    result = run(running(nodes(3, 4), *release(0.5)), apply(*release(1.5)), times={"podStart": 0, "podShutdown": 0})

    assert [each.workload for each in result.rollouts if each.stalled] == ["default/api", "default/llm-0"]
