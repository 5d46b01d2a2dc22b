"""Estimates that are kept from one choice of a group to the next must be those that a fresh look would give."""

import random
from itertools import chain

import msgspec
import pytest

from simulator.controllers.manager import Settings, open_simulation
from simulator.controllers.provisioning.cluster_autoscaler.estimator import Estimator, _rules_of_own_node
from simulator.controllers.provisioning.scale_up import scale_up
from simulator.kube.node import HOSTNAME, ZONE
from simulator.plugin_api import Coupling, NodeOnlyPlugin, Rejection
from simulator.scheduler.framework import registry
from tests.builders import (
    a_node,
    a_pod,
    a_simulation,
    a_workload,
    an_app,
    apart_from,
    apply,
    near,
    nominated,
    run,
    spread,
    whole,
)
from tests.fixtures.outside import enabling

TEAM = "example.com/team"
UP = {"scaleUp": {"expander": "price"}}


def groups_of(teams, zones="a", most=100):
    return [
        {"name": f"g{at}", "template": a_node("template", 4, zones[0], f"g{at}", labels={TEAM: team}), "max": most}
        | {"zones": list(zones), "pricePerHour": 1}
        for at, team in enumerate(teams)
    ]


def some_workload(rng, name, teams):
    other = f"w{rng.randrange(8)}"
    rules = [
        *[{}] * 8,
        {"affinity": apart_from(name)},
        {"affinity": apart_from(other)},
        {"affinity": apart_from(other, ZONE)},
        {"affinity": near(other)},
        {"topologySpreadConstraints": spread(name, ZONE)},
        {"topologySpreadConstraints": spread(other, HOSTNAME)},
    ]
    pinned = {"nodeSelector": {TEAM: rng.choice(teams)}} if rng.random() < 0.95 else {}
    return a_workload(name, rng.choice([0.7, 1.5, 3]), rng.randint(1, 7), **pinned, **rng.choice(rules))


def a_case(seed):
    rng = random.Random(seed)
    teams = [f"t{rng.randrange(7)}" for _ in range(8)]
    release = apply(*(some_workload(rng, f"w{at}", teams) for at in range(8)))
    step = {
        "expander": rng.choice(["least-waste", "most-pods", "random"]),
        "balanceSimilarNodeGroups": rng.random() < 0.4,
    }
    settings = {
        "nodeGroups": groups_of(teams, rng.choice(["a", "ab"]), rng.choice([3, 100])),
        "limits": rng.choice([{}, {}, {"maxNodes": 12}, {"maxCpu": 44}, {"maxCostPerHour": 10}]),
    }
    result = run([a_node("old", 1)], release, {"scaleUp": step}, **settings)
    return msgspec.structs.replace(result, seconds=None)


@pytest.mark.parametrize("seed", range(30))
def test_keeping_estimates_changes_no_answer(seed, monkeypatch):
    kept = a_case(seed)
    monkeypatch.setattr(Estimator, "allow_for_arrivals", lambda self, pods: self.forget())

    assert kept == a_case(seed)


@pytest.mark.parametrize("rules", [{}, {"affinity": apart_from("w5")}], ids=["plain", "one on each host"])
def test_a_group_is_not_estimated_again_for_each_other_that_grows(rules, monkeypatch):
    teams, packed, pack = [f"t{at}" for at in range(12)], [], Estimator._pack
    monkeypatch.setattr(Estimator, "_pack", lambda self, *asked: packed.append(asked) or pack(self, *asked))
    apps = (an_app(f"w{at}", 3, [None] * 2, nodeSelector={TEAM: team}, **rules) for at, team in enumerate(teams))
    settings = msgspec.convert({"nodeGroups": groups_of(teams)}, Settings)

    added = scale_up(open_simulation(whole([a_node("old", 1), *chain(*apps)]), settings))

    assert len(added) == 2 * len(teams)
    assert len(packed) < 2 * len(teams)


BEYOND_ITS_NODE = {
    "nothing": ([a_pod("asked", 8)], False),
    "a GPU": ([a_pod("asked", containers=[{"name": "main", "resources": {"requests": {"nvidia.com/gpu": 1}}}])], False),
    "it fits a node that others may fill": ([a_pod("asked", 1)], True),
    "a nominated pod may give its room back": ([a_pod("asked", 3), nominated(3, "n0")], True),
    "a spread": ([a_pod("asked", 8, topologySpreadConstraints=spread("web", ZONE))], True),
    "anti-affinity over zones": ([a_pod("asked", 8, affinity=apart_from("web", ZONE))], True),
    "a volume that is made for it": ([a_pod("asked", 8, volumes=[{"name": "v", "ephemeral": {}}])], True),
}


@pytest.mark.parametrize(("pods", "rests_on_more"), BEYOND_ITS_NODE.values(), ids=BEYOND_ITS_NODE)
def test_nothing_is_kept_for_a_pod_whose_verdict_rests_on_more_than_the_node(pods, rests_on_more):
    sim = a_simulation([a_node("n0"), *pods])

    assert (_rules_of_own_node(sim, sim.cluster.pods["default/asked"]) is None) == rests_on_more


class AboutWeb(NodeOnlyPlugin):
    """Its replicas do not affect one another, and yet other nodes bear on them."""

    name = "AboutWeb"

    def applies(self, shape):
        return shape.labels.get("app") == "web"

    def coupling(self, shape, cluster):
        return Coupling.NONE


class AwayFromPods(AboutWeb):
    reads_pods = True

    def pre_filter(self, pod, cluster):
        taken = {cluster.nodes[db.node].zone for db in cluster.pods.values() if db.node and db.labels["app"] == "db"}
        return cluster.nodes.where(lambda node: node.zone not in taken)


class AwayFromNodes(AboutWeb):
    def filter(self, pod, cluster):
        taken = {node.zone for node in cluster.nodes if node.labels.get(TEAM) == "db"}
        return [Rejection(cluster.nodes.where(lambda node: node.zone in taken), "a db node is in the zone")]


class NearNodes(AboutWeb):
    def filter(self, pod, cluster):
        return [Rejection(~each.nodes, "no db node is in the zone") for each in AwayFromNodes({}).filter(pod, cluster)]


@pytest.mark.parametrize(("plugin", "chosen"), [(AwayFromPods, "g3"), (AwayFromNodes, "g3"), (NearNodes, "g2")])
def test_a_plugin_that_looks_beyond_the_node_is_asked_again(plugin, chosen, monkeypatch):
    known = registry.installed()
    monkeypatch.setattr(registry, "installed", lambda: (*known, registry.Installed(plugin.name, "other", plugin)))
    groups = groups_of(["first", "db", "web", "web"])
    groups = [
        each | {"zones": [zone], "pricePerHour": n}
        for n, (each, zone) in enumerate(zip(groups, "caab", strict=True), 1)
    ]
    release = apply(*(a_workload(name, 3, 2, nodeSelector={TEAM: name}) for name in ("first", "db", "web")))

    result = run([a_node("old", 1, "c")], release, UP, nodeGroups=groups, schedulerConfig=enabling(plugin.name))
    plain = run([a_node("old", 1, "c")], release, UP, nodeGroups=groups)

    assert {each.name: each.added for each in result.groups if each.added} == {"g0": 2, "g1": 2, chosen: 2}
    assert result.duration.seconds == plain.duration.seconds
