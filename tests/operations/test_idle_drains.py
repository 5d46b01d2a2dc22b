"""Passing over the idle nodes of a wave changes no answer."""

import random

import pytest

from simulator.kube.node import HOSTNAME
from simulator.operations.idle_drains import IdleDrains
from tests.builders import a_budget, a_node, an_app, run

MANAGERS = {"eks.amazonaws.com/nodegroup": "general"}, {"cloud.google.com/gke-nodepool": "general"}, {}


def an_upgrade(seed):
    rng, names = random.Random(seed), [f"n{n}" for n in range(9)]
    labels = rng.choice(MANAGERS)
    objects, starts = [a_node(name, 6, rng.choice("ab"), labels=labels) for name in names], []
    for name in (f"w{n}" for n in range(6)):
        objects += an_app(name, 0.5, rng.choices(names, k=rng.choice([2, 6, 12])))
        objects += [a_budget(name, maxUnavailable=rng.choice([1, 1, 1, 2, 2, "30%", 0]))] * (rng.random() < 0.8)
        starts.append(
            {"name": f"default/{name}", "podStart": rng.choice([3, 17, 40, 700]), "podShutdown": rng.randint(0, 45)}
        )
    step = {"selector": HOSTNAME, "maxSurge": rng.choice([2, 4]), "maxUnavailable": rng.choice([0, 2])}
    return objects, {"upgrade": step}, {"workloads": starts}


@pytest.mark.parametrize("seed", range(30))
def test_the_answer_is_that_of_looking_at_every_node_at_every_moment(seed, monkeypatch):
    def answer():
        objects, step, times = an_upgrade(seed)
        result = run(objects, step, times=times)
        assert result.evictions
        return result.evictions, result.blocked, result.steps, result.duration

    quick = answer()
    monkeypatch.setattr(IdleDrains, "take_turn", lambda idle, node: idle._until.pop(node, None) or True)

    assert quick == answer()
