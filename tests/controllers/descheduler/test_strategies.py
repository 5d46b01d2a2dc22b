import pytest

from simulator.kube.node import HOSTNAME, ZONE
from tests.builders import PREFERRED, REQUIRED, a_node, a_pod, an_app, an_object, apart_from, spread
from tests.controllers.descheduler.builders import (
    RETIRING,
    TAINTS,
    ago,
    deschedule,
    evicted,
    nodes_at_noon,
    with_past,
)


def cases(table):
    return pytest.mark.parametrize(("objects", "args", "expected"), table.values(), ids=list(table))


def pair(cpu=4):
    return [a_node("n0", cpu), a_node("n1", cpu)]


def low(under, over, **args):
    return {"thresholds": {"cpu": under}, "targetThresholds": {"cpu": over}} | args


FULL = an_app("web", 1, ["n0"] * 8)
SHY = [{"key": "x", "effect": "PreferNoSchedule"}]
LOW = {
    "down to the target": ([*pair(10), *FULL], low(20, 50), 3),
    "until the destinations reach theirs": ([a_node("n0", 10), a_node("n1", 4), *FULL], low(20, 50), 2),
    "at the threshold is under it": ([*pair(10), *FULL, *an_app("db", 2, ["n1"])], low(20, 70), 1),
    "above the threshold": ([*pair(10), *FULL, *an_app("db", 2.1, ["n1"])], low(20, 70), 0),
    "at the target is not over it": ([*pair(10), *FULL], low(20, 80), 0),
    "cordoned destination": ([a_node("n0", 10), a_node("n1", 10, unschedulable=True), *FULL], low(20, 50), 0),
    "even a soft taint": ([a_node("n0", 10), a_node("n1", 10, taints=SHY), *FULL], low(20, 50), 0),
    "unlisted resources count too": ([a_node("n0", 10), a_node("n1", 10, pods=1), *FULL], low(20, 50), 1),
    "numberOfNodes": ([*pair(10), *FULL], low(20, 50, numberOfNodes=1), 0),
    "evictionLimits": ([*pair(10), *FULL], low(20, 50, evictionLimits={"node": 2}), 2),
    "excluded namespace": ([*pair(10), *FULL], low(20, 50, evictableNamespaces={"exclude": ["default"]}), 0),
    "deviation from the mean of 40": ([*pair(10), *FULL], low(30, 20, useDeviationThresholds=True), 2),
}


@cases(LOW)
def test_low_node_utilization(objects, args, expected):
    assert deschedule(objects, "LowNodeUtilization", **args).summary.evicted == expected


def test_low_priority_and_low_quality_of_service_go_first():
    sized = {"cpu": "3", "memory": "1Gi"}
    guaranteed = [{"name": "main", "resources": {"requests": sized, "limits": sized}}]
    apps = [
        *an_app("a", 3, ["n0"], priority=5),
        *an_app("b", 3, ["n0"], containers=guaranteed),
        *an_app("c", 3, ["n0"]),
    ]

    assert evicted(deschedule([*pair(10), *apps], "LowNodeUtilization", **low(20, 50))) == ["c-0", "b-0"]


def test_low_node_utilization_by_measured_usage():
    metrics = [an_object("NodeMetrics", name, usage={"cpu": cpu}) for name, cpu in (("n0", "9"), ("n1", "100000n"))]
    metrics += [an_object("PodMetrics", f"web-{i}", containers=[{"usage": {"cpu": "3"}}]) for i in range(3)]
    objects = [*pair(10), *an_app("web", 0.1, ["n0"] * 3)]
    args = low(20, 50, metricsUtilization={"source": "KubernetesMetrics"})

    assert deschedule(objects + metrics, "LowNodeUtilization", **args).summary.evicted == 2
    assert "no PodMetrics" in deschedule(objects, "LowNodeUtilization", **args).not_modelled[0].what


def busy_and_idle(cpu):
    return [*pair(10), *an_app("db", cpu, ["n0"]), *an_app("web", 0.5, ["n1"] * 3)]


HIGH = {
    "empties the idle node": (busy_and_idle(5), {"thresholds": {"cpu": 20}}, 3),
    "until the others are full": (busy_and_idle(9), {"thresholds": {"cpu": 20}}, 2),
    "every node is idle": (busy_and_idle(1), {"thresholds": {"cpu": 20}}, 0),
    "only pods that ask for the resource": (
        [
            *pair(10),
            *an_app("db", 1, ["n0"], containers=[{"name": "db", "resources": {"requests": {"memory": "32Gi"}}}]),
            *an_app("web", 1, ["n1"]),
        ],
        {"thresholds": {"memory": 20}, "evictionModes": ["OnlyThresholdingResources"]},
        0,
    ),
}


@cases(HIGH)
def test_high_node_utilization(objects, args, expected):
    assert deschedule(objects, "HighNodeUtilization", **args).summary.evicted == expected


DUPLICATES = {
    "to an even share": ([*pair(8), a_node("n2"), *an_app("web", 1, ["n0"] * 5)], {}, 3),
    "as even as can be": ([*pair(), *an_app("web", 1, ["n0", "n0", "n1"])], {}, 0),
    "a tainted node is no home": (
        [*pair(), a_node("n2", taints=RETIRING), *an_app("web", 1, ["n0", "n0", "n1"])],
        {},
        0,
    ),
    "one home only": ([*pair(), *an_app("web", 1, ["n0"] * 2, nodeSelector={HOSTNAME: "n0"})], {}, 0),
    "different owners": ([*pair(), *an_app("a", 1, ["n0"]), *an_app("b", 1, ["n0"])], {}, 0),
    "excluded kind": ([*pair(), *an_app("web", 1, ["n0"] * 2)], {"excludeOwnerKinds": ["ReplicaSet"]}, 0),
    "other namespace": ([*pair(), *an_app("web", 1, ["n0"] * 2)], {"namespaces": {"include": ["shop"]}}, 0),
}


@cases(DUPLICATES)
def test_duplicates(objects, args, expected):
    assert deschedule(objects, "RemoveDuplicates", **args).summary.evicted == expected


def zoned(sizes, cpu_of_c=16, **rule):
    hosts = [zone for zone, size in zip("abc", sizes, strict=True) for _ in range(size)]
    nodes = [a_node(zone, cpu_of_c if zone == "c" else 16, zone) for zone in "abc"]
    return [*nodes, *an_app("web", 1, hosts, topologySpreadConstraints=spread("web", ZONE, **rule))]


SPREAD = {
    "within the skew": (zoned([2, 1, 1]), {}, []),
    "all in one zone": (zoned([6, 0, 0]), {}, ["b", "b", "c", "c"]),
    "no further than needed": (zoned([5, 2, 2], maxSkew=2), {}, ["b"]),
    "room for one in the empty zone": (zoned([4, 4, 0], cpu_of_c=1), {}, ["c"]),
    "no room, and no check": (zoned([2, 2, 0], cpu_of_c=0.5), {"topologyBalanceNodeFit": False}, [None]),
    "soft constraints are left": (zoned([3, 0, 0], whenUnsatisfiable="ScheduleAnyway"), {}, []),
    "unless listed": (
        zoned([3, 0, 0], whenUnsatisfiable="ScheduleAnyway"),
        {"constraints": ["ScheduleAnyway"]},
        ["b", "c"],
    ),
}


@cases(SPREAD)
def test_topology_spread(objects, args, expected):
    result = deschedule(objects, "RemovePodsViolatingTopologySpreadConstraint", **args)

    assert sorted(each.to for each in result.evictions) == expected


def wanting_zone_b(kind, cpu_of_b=4):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}
    rule = {"nodeSelectorTerms": [term]} if kind == REQUIRED else [{"weight": 100, "preference": term}]
    return [
        a_node("a"),
        a_node("b", cpu_of_b, "b"),
        *an_app("web", 1, ["a", "a"], affinity={"nodeAffinity": {kind: rule}}),
    ]


AFFINITY = {
    "required": (wanting_zone_b(REQUIRED), [REQUIRED], ["b", "b"]),
    "required, room for one": (wanting_zone_b(REQUIRED, 1), [REQUIRED], ["b"]),
    "preferred": (wanting_zone_b(PREFERRED), [REQUIRED, PREFERRED], ["b", "b"]),
    "preferred node is full": (wanting_zone_b(PREFERRED, 1), [PREFERRED], ["b", "a"]),
    "another type": (wanting_zone_b(PREFERRED), [REQUIRED], []),
}


@cases(AFFINITY)
def test_node_affinity(objects, args, expected):
    result = deschedule(objects, "RemovePodsViolatingNodeAffinity", nodeAffinityType=args)

    assert [each.to for each in result.evictions] == expected


def tainted(taints, **pod):
    return [a_node("n0", taints=taints), a_node("n1"), *an_app("web", 1, ["n0"], **pod)]


NODE_TAINTS = {
    "tolerated": (tainted(RETIRING, tolerations=[{"key": "retiring", "operator": "Exists"}]), {}, 0),
    "soft": (tainted(SHY), {}, 0),
    "soft, included": (tainted(SHY), {"includePreferNoSchedule": True}, 1),
    "excluded by key": (tainted(RETIRING), {"excludedTaints": ["retiring"]}, 0),
    "another value excluded": (tainted(RETIRING), {"excludedTaints": ["retiring=later"]}, 1),
    "included by value": (tainted(RETIRING), {"includedTaints": ["retiring=soon"]}, 1),
    "another included": (tainted(RETIRING), {"includedTaints": ["gpu"]}, 0),
    "other labels": (tainted(RETIRING), {"labelSelector": {"matchLabels": {"app": "db"}}}, 0),
}


@cases(NODE_TAINTS)
def test_node_taints(objects, args, expected):
    assert deschedule(objects, TAINTS, **args).summary.evicted == expected


def avoiding(name, other, on, over=HOSTNAME, **pod):
    return an_app(name, 1, on, affinity=apart_from(other, over), **pod)


ANTI_AFFINITY = {
    "all but the last": (avoiding("web", "web", ["n0"] * 3), {}, ["web-0", "web-1"]),
    "already apart": (avoiding("web", "web", ["n0", "n1"]), {}, []),
    "only the one with the rule": (avoiding("web", "db", ["n0"]) + an_app("db", 1, ["n0"]), {}, ["web-0"]),
    "the lower priority": (avoiding("a", "b", ["n0"], priority=9) + avoiding("b", "a", ["n0"]), {}, ["b-0"]),
    "across a zone": (avoiding("web", "web", ["n0", "n1"], ZONE), {}, ["web-0"]),
    "another namespace": (avoiding("web", "db", ["n0"]) + an_app("db", 1, ["n0"], namespace="x"), {}, []),
}


@cases(ANTI_AFFINITY)
def test_anti_affinity(objects, args, expected):
    assert evicted(deschedule([*pair(), *objects], "RemovePodsViolatingInterPodAntiAffinity")) == expected


def a_status(restarts=0, **state):
    return [{"name": "main", "restartCount": restarts, "state": state}]


def web(age=None, phase="Running", kind="Deployment", name="web", **status):
    return with_past(an_app(name, 1, ["n0"], kind, phase=phase), age, **status)


LOOPING = {"reason": "CrashLoopBackOff"}
RESTARTS = {
    "summed to the threshold": (web(containerStatuses=a_status(4) + a_status(6)), {}, 1),
    "under it": (web(containerStatuses=a_status(9), initContainerStatuses=a_status(9)), {}, 0),
    "with init containers": (web(initContainerStatuses=a_status(10)), {"includingInitContainers": True}, 1),
    "not in the state": (web(containerStatuses=a_status(10)), {"states": ["CrashLoopBackOff"]}, 0),
    "in the state": (web(containerStatuses=a_status(10, waiting=LOOPING)), {"states": ["CrashLoopBackOff"]}, 1),
    "nulls": (web(containerStatuses=a_status(10), initContainerStatuses=None), {}, 1),
}


@cases(RESTARTS)
def test_restarts(objects, args, expected):
    result = deschedule(
        [*pair(), *objects], "RemovePodsHavingTooManyRestarts", cycles=3, podRestartThreshold=10, **args
    )

    assert result.summary.evicted == expected


def completed(since):
    condition = {"type": "Initialized", "status": "True", "reason": "PodCompleted", "lastTransitionTime": ago(since)}
    return web(9000, "Succeeded", conditions=[condition])


HOUR = {"maxPodLifeTimeSeconds": 3600}
IDLE = {"conditions": [{"reason": "PodCompleted", "minTimeSinceLastTransitionSeconds": 600}]}
LIFETIME = {
    "oldest first, by the snapshot's clock": (
        web(4000, name="a") + web(5000, name="b") + web(3600, name="c"),
        HOUR,
        ["b-0", "a-0"],
    ),
    "of unknown age": (web(), HOUR, []),
    "another state": (web(4000), HOUR | {"states": ["Pending"]}, []),
    "by phase": (web(4000, "Pending"), HOUR | {"states": ["Pending"]}, ["web-0"]),
    "by a container's state": (
        web(1, containerStatuses=a_status(waiting=LOOPING)),
        {"states": ["CrashLoopBackOff"]},
        ["web-0"],
    ),
    "by exit code": (web(1, containerStatuses=a_status(terminated={"exitCode": 3})), {"exitCodes": [3]}, ["web-0"]),
    "by condition": (completed(600), IDLE, ["web-0"]),
    "condition too recent": (completed(599), IDLE, []),
    "another owner": (web(4000), HOUR | {"ownerKinds": {"include": ["Job"]}}, []),
}


@cases(LIFETIME)
def test_pod_life_time(objects, args, expected):
    assert evicted(deschedule([*nodes_at_noon("n0", "n1"), *objects], "PodLifeTime", **args)) == expected


def test_an_unknown_age_is_reported():
    result = deschedule([*nodes_at_noon("n0", "n1"), *web()], "PodLifeTime", **HOUR)

    assert [gap.pods for gap in result.not_modelled] == [["default/web-0"]]


BARE = with_past([a_pod(on="n0", phase="Failed")], 3600)
CRASHED = a_status(terminated={"reason": "Error", "exitCode": 2})
FAILED = {
    "after an hour": (web(3600, "Failed"), {}, 1),
    "too soon": (web(3599, "Failed"), {}, 0),
    "succeeded": (web(3600, "Succeeded"), {}, 0),
    "by the pod's reason": (web(3600, "Failed", reason="OutOfcpu"), {"reasons": ["OutOfcpu"]}, 1),
    "an init container's reason": (web(3600, "Failed", initContainerStatuses=CRASHED), {"reasons": ["Error"]}, 0),
    "by exit code": (web(3600, "Failed", containerStatuses=CRASHED), {"exitCodes": [2]}, 1),
    "another exit code": (web(3600, "Failed", containerStatuses=CRASHED), {"exitCodes": [1]}, 0),
    "excluded owner": (web(3600, "Failed", "Job"), {"excludeOwnerKinds": ["Job"]}, 0),
    "bare": (BARE, {}, 0),
    "bare, allowed": (BARE, {"evictor": {"evictFailedBarePods": True, "nodeFit": True}}, 1),
}


@cases(FAILED)
def test_failed_pods_go_and_are_no_loss(objects, args, expected):
    summary = deschedule([*nodes_at_noon("n0", "n1"), *objects], "RemoveFailedPods", **args).summary

    assert (summary.evicted, summary.placed, summary.lost) == (expected, 0, 0)
