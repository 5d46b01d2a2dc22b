"""What the queue and preemption remember changes no answer."""

import random

import pytest

from simulator.kube.decode import from_document
from simulator.kube.node import HOSTNAME, ZONE
from simulator.scheduler.framework.parking import Parking
from simulator.scheduler.framework.trial import Trials
from simulator.scheduler.plugins.node_resources_fit import NodeResourcesFit
from tests.builders import (
    TAINT,
    a_budget,
    a_container,
    a_disk,
    a_node,
    a_pod,
    a_simulation,
    a_workload,
    an_app,
    an_object,
    apart_from,
    apply,
    mounts,
    near,
    run,
    spread,
)
from tests.fixtures.outside import enabling


def try_every_node_afresh(monkeypatch):
    monkeypatch.setattr(NodeResourcesFit, "standing", lambda *_: None)
    monkeypatch.setattr(Trials, "barred", lambda trials: trials._cluster.nodes.mask())


def a_case(seed):
    rng = random.Random(seed)
    names = [f"n{n}" for n in range(8)]
    objects = [
        a_node(name, rng.choice([4, 6, 8]), rng.choice("ab"), taints=[TAINT] * (rng.random() < 0.2)) for name in names
    ]
    objects += [an_object("PriorityClass", f"p{value}", value=value) for value in (1, 2)]

    def rules(name):
        choices = {}, {"affinity": apart_from(rng.choice([name, "w0"]))}, {"nodeSelector": {"disk": "ssd"}}
        return rng.choice([*choices, {"topologySpreadConstraints": spread(name, rng.choice([ZONE, HOSTNAME]))}])

    for name in (f"w{n}" for n in range(8)):
        objects += an_app(name, rng.choice([0.5, 1]), rng.choices(names, k=4), priority=rng.choice([0, 1]))
        objects += [a_budget(name, maxUnavailable=rng.choice([0, 1, 2]))] * (rng.random() < 0.6)
    for name in (f"stuck{n}" for n in range(4)):
        objects += an_app(name, rng.choice([3, 5, 7, 12]), [None] * 2, **rules(name))
    objects += [*a_disk("data", "c"), *an_app("tied", 1, [None], volumes=mounts("data"))]
    steps = [
        {"patchNodes": {"nodes": [rng.choice(names)], "labels": {ZONE: "c"}}},
        *(
            apply(a_workload(n, rng.choice([2, 3]), 5, priorityClassName=rng.choice(["p1", "p2"]), **rules(n)))
            for n in "xy"
        ),
        {"scale": {"name": "w1", "replicas": 0}},
        {"patchNodes": {"nodes": [rng.choice(names)], "labels": {"disk": "ssd"}}},
        {"addNodes": {"count": 2}},
        {"drain": {"nodes": rng.sample(names, 2)}},
    ]
    return objects, rng.sample(steps, len(steps))


@pytest.mark.parametrize("seed", range(25))
def test_the_answer_is_that_of_trying_every_pod_on_every_node(seed, monkeypatch):
    def answer():
        objects, steps = a_case(seed)
        result = run(objects, *steps)
        return result.placements, result.evictions, result.pending

    quick = answer()
    monkeypatch.setattr(Parking, "offer", lambda *_: None)
    try_every_node_afresh(monkeypatch)

    assert quick == answer()


def test_a_pod_that_its_volume_keeps_waiting_is_tried_again_when_the_volume_changes():
    sim = a_simulation([a_node("n", zone="a"), *a_disk("data", "b"), a_pod("db", volumes=mounts("data"))])
    sim.settle()
    assert sim.cluster.pending()

    sim.cluster.put(from_document(a_disk("data", "a")[1]))
    sim.settle()

    assert sim.cluster.pods["default/db"].node == "n"


def test_a_pod_with_an_in_tree_disk_is_tried_again_when_a_node_declares_its_migration():
    claim, volume = a_disk("data", "a")
    volume["spec"]["awsElasticBlockStore"] = {"volumeID": volume["spec"].pop("csi")["volumeHandle"]}
    node = a_node("n", labels={"topology.ebs.csi.aws.com/zone": "a"})
    del node["metadata"]["labels"][ZONE]
    migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    objects = [node, claim, volume, *an_app("db", 1, [None], volumes=mounts("data"))]

    assert run(objects).pending
    assert not run(objects, apply(an_object("CSINode", "n", annotations=migrated, spec={"drivers": []}))).pending


def crowded(seed):
    """Full nodes, and pods of higher priority whose rules count the ones that they may preempt."""
    rng = random.Random(seed)
    names, apps = [f"n{n}" for n in range(12)], ["w0", "w1", "w2"]
    objects = [a_node(name, rng.choice([4, 6]), rng.choice("abc")) for name in names]
    objects.append(an_object("PriorityClass", "high", value=9))

    def rules(name):
        other, key = rng.choice([name, *apps]), rng.choice([ZONE, HOSTNAME])
        spreading = {"topologySpreadConstraints": spread(other, key, maxSkew=rng.choice([1, 2]))}
        port = {"containers": [a_container(1, ports=[{"containerPort": 80, "hostPort": 80}])]}
        return rng.choice([spreading, spreading, {"affinity": apart_from(other, key)}, {"affinity": near(other)}, port])

    for name in apps:
        hosts = rng.choices(names, k=rng.choice([2, 10, 20]))
        objects += an_app(name, 0.5, hosts, priority=rng.choice([0, 1]), **rng.choice([{}, rules("x")]))
    objects += an_app("filler", 1, names * 4)
    release = [a_workload(name, rng.choice([1, 2]), 10, priorityClassName="high", **rules(name)) for name in "xy"]
    if rng.random() < 0.5:  # it then counts its own pods and the old ones together
        release[0] = a_workload("w0", 2, 12, priorityClassName="high", topologySpreadConstraints=spread("w0", ZONE))
    return objects, apply(*release)


def run_both_ways(monkeypatch, objects, step, **spec):
    """Asserts that remembering victims changes nothing, and returns the result."""
    quick = run(objects, step, **spec)
    try_every_node_afresh(monkeypatch)
    slow = run(objects, step, **spec)

    assert (quick.placements, quick.evictions, quick.pending) == (slow.placements, slow.evictions, slow.pending)
    return quick


@pytest.mark.parametrize("seed", range(60))
def test_remembered_victims_are_those_of_a_fresh_trial(seed, monkeypatch):
    run_both_ways(monkeypatch, *crowded(seed))


@pytest.mark.parametrize("plugin", ["RealUsage", "CPUOvercommit", "VolumeRestrictions"])
@pytest.mark.parametrize("seed", range(12))
def test_remembered_victims_hold_under_load_and_exclusive_disks(seed, plugin, monkeypatch):
    rng, (objects, step) = random.Random(seed), crowded(seed)
    pods = [each for each in objects if each["kind"] == "Pod"]
    for name in (each["metadata"]["name"] for each in list(objects) if each["kind"] == "Node"):
        objects.append(an_object("NodeMetrics", name, usage={"cpu": f"{rng.randint(2000, 4000)}m", "memory": "1Gi"}))
    for pod in pods:
        used = [{"name": "main", "usage": {"cpu": f"{rng.randint(50, 700)}m", "memory": "1Mi"}}]
        objects.append(an_object("PodMetrics", pod["metadata"]["name"], containers=used))
    if plugin == "VolumeRestrictions":  # so that only their disks tell the two apart
        step = apply(*(a_workload(name, 1, 3, priorityClassName="high") for name in "xy"))
    templates = [each["spec"]["template"] for each in step["apply"]["manifests"]]
    for spec in (each["spec"] for each in (*templates, *rng.sample(pods, 25))):
        spec["volumes"] = [{"name": "disk", "iscsi": {"iqn": rng.choice("ab"), "targetPortal": "san", "lun": 0}}]

    run_both_ways(monkeypatch, objects, step, schedulerConfig=enabling(plugin))


@pytest.mark.parametrize("seed", range(30))
def test_remembered_victims_hold_under_elastic_quotas(seed, monkeypatch):
    rng, names, teams = random.Random(seed), [f"n{n}" for n in range(10)], ["a", "b", "c"]
    objects = [*(a_node(name, 6) for name in names), an_object("PriorityClass", "high", value=9)]
    for team in teams:
        bounds = {"min": {"cpu": rng.choice([12, 18, 24])}, "max": {"cpu": rng.choice([24, 30])}}
        objects.append(an_object("ElasticQuota", team, namespace=team, spec=bounds))
    for number, name in enumerate(names * 5):
        team, cpu = rng.choice([*teams, "a", "default"]), rng.choice([0.5, 1, 1.5])
        objects.append(a_pod(f"p{number}", cpu, on=name, namespace=team, priority=rng.choice([0, 1])))
    release = [a_workload(each, rng.choice([1, 2]), 8, priorityClassName="high") for each in (*teams, "default")]
    for each in release:
        each["metadata"]["namespace"] = each["metadata"]["name"]
    config = enabling("CapacityScheduling")
    config["profiles"][0]["plugins"]["postFilter"] = {
        "enabled": [{"name": "CapacityScheduling"}],
        "disabled": [{"name": "*"}],
    }

    assert run_both_ways(monkeypatch, objects, apply(*rng.sample(release, 4)), schedulerConfig=config).evictions


@pytest.mark.parametrize("seed", range(10))
def test_remembered_victims_hold_for_claims_that_one_pod_alone_may_use(seed, monkeypatch):
    rng, names = random.Random(seed), [f"n{n}" for n in range(6)]
    objects = [*(a_node(name, 4, "a") for name in names), *an_app("filler", 1, names * 2)]
    objects.append(an_object("PriorityClass", "high", value=9))
    for name in names:
        objects += a_disk(f"of-{name}", "a", modes=["ReadWriteOncePod"])
        objects += [a_pod(f"on-{name}", 1, name, volumes=mounts(f"of-{name}"))] * (rng.random() < 0.7)
    heirs = [a_workload(f"heir-{n}", 3, 1, priorityClassName="high", volumes=mounts(f"of-{n}")) for n in names]

    assert run_both_ways(monkeypatch, objects, apply(*rng.sample(heirs, len(heirs)))).evictions
