import pytest

from tests.builders import (
    a_budget,
    a_disk,
    a_node,
    a_pod,
    an_app,
    an_object,
    apart_from,
    counts,
    mounts,
    owned_by,
    run,
    spread,
)
from tests.controllers.descheduler.builders import (
    RETIRING,
    TAINTS,
    a_policy,
    a_profile,
    deschedule,
    evicted,
    nodes_at_noon,
    spared,
    with_past,
)

FIT = {"nodeFit": True}
OLD = a_node("old", 16, taints=RETIRING)


def ten_large_pods_and_one_gap():
    hosts = [f"old-{i}" for i in range(10)]
    return [*(a_node(name, 9, taints=RETIRING) for name in hosts), a_node("spare", 9), *an_app("big", 8, hosts)]


def test_node_fit_reserves_the_room():
    result = deschedule(ten_large_pods_and_one_gap(), TAINTS, FIT)

    assert counts(result, "evicted", "rescheduled", "pending") == {"evicted": 1, "rescheduled": 1, "pending": 0}
    assert len(spared(result)) == 9
    assert any("real one checks less" in text for text in result.assumptions)


def test_without_node_fit_pods_are_left_pending():
    result = deschedule(ten_large_pods_and_one_gap(), TAINTS)

    assert counts(result, "evicted", "rescheduled", "pending") == {"evicted": 10, "rescheduled": 1, "pending": 9}
    assert result.steps[0].summary == "The descheduler evicts 10 pods (1 moved, 9 pending)."


PORT = [{"name": "main", "image": "main:1", "ports": [{"containerPort": 80, "hostPort": 80}]}]
NO_FIT = {
    "cordoned": [a_node("new", unschedulable=True), *an_app("web", 1, ["old"])],
    "volume in another zone": [
        a_node("new", zone="b"),
        *a_disk("d", "a"),
        *an_app("web", 1, ["old"], volumes=mounts("d")),
    ],
    "host port taken": [
        a_node("new"),
        a_pod("x", on="new", containers=PORT),
        *an_app("web", 1, ["old"], containers=PORT),
    ],
    "another's anti-affinity": [
        a_node("new"),
        a_pod("x", on="new", affinity=apart_from("web")),
        *an_app("web", 1, ["old"]),
    ],
    "spread": [
        a_node("new"),
        *an_app("web", 1, ["old", "new"], topologySpreadConstraints=spread("web", "kubernetes.io/hostname")),
    ],
    "only by preempting": [a_node("new"), *an_app("low", 4, ["new"]), *an_app("web", 1, ["old"], priority=9)],
}


@pytest.mark.parametrize("objects", NO_FIT.values(), ids=list(NO_FIT))
def test_node_fit_is_the_whole_scheduling_cycle(objects):
    result = deschedule([OLD, *objects], TAINTS, FIT)

    assert (evicted(result), spared(result)) == ([], {"web-0": "no suitable node would take it"})
    assert result.availability == []


def test_node_fit_does_not_count_the_pods_own_node():
    objects = [*nodes_at_noon("n0"), a_node("n1", 0.5), *with_past(an_app("web", 1, ["n0"]), age=100)]

    assert evicted(deschedule(objects, "PodLifeTime", FIT, maxPodLifeTimeSeconds=1)) == []


def test_node_fit_keeps_to_the_evictors_nodes():
    objects = [OLD, a_node("new"), *an_app("web", 1, ["old"])]

    assert evicted(deschedule(objects, TAINTS, FIT | {"nodeSelector": "pool=other"})) == []


def test_a_pod_that_comes_back_is_flagged():
    objects = [a_node("busy"), a_node("idle"), *an_app("db", 3, ["busy"]), *an_app("web", 0.5, ["idle"])]

    result = deschedule(objects, "HighNodeUtilization", FIT, thresholds={"cpu": 20})

    assert result.steps[0].data["bounced"] == ["default/web-0"]
    assert "back to the node they left: default/web" in result.verdict


def test_a_pod_that_was_waiting_gets_the_freed_room_first():
    objects = [
        *nodes_at_noon("n0"),
        a_node("n1", 1),
        *with_past(an_app("web", 1, ["n0"]), age=100),
        *an_app("big", 4, [None]),
    ]

    result = deschedule(objects, "PodLifeTime", maxPodLifeTimeSeconds=1)

    assert ([each.to for each in result.evictions], result.pending) == (["n1"], [])


BUDGETS = {
    "none allowed": ([a_budget("web", minAvailable=3)], 1, [0]),
    "spent within a cycle": ([a_budget("web", maxUnavailable=1)], 1, [1]),
    "a percentage rounds up": ([a_budget("web", maxUnavailable="50%")], 1, [2]),
    "recovers between cycles": ([a_budget("web", maxUnavailable=1)], 9, [1, 1, 1, 0]),
    "overlapping": ([a_budget("web", name, maxUnavailable=3) for name in "ab"], 1, [0]),
}


@pytest.mark.parametrize(("budgets", "cycles", "expected"), BUDGETS.values(), ids=list(BUDGETS))
def test_budgets(budgets, cycles, expected):
    result = deschedule([OLD, a_node("new"), *an_app("web", 1, ["old"] * 3), *budgets], TAINTS, cycles=cycles)

    assert result.steps[0].data["evictedByCycle"] == expected
    assert result.summary.blocked == 0


@pytest.mark.parametrize(("budgets", "lowest"), [([], 0), ([a_budget("web", maxUnavailable=2)], 1)])
def test_the_pods_that_one_cycle_evicts_are_down_together(budgets, lowest):
    result = deschedule([OLD, a_node("new"), *an_app("web", 1, ["old"] * 3), *budgets], TAINTS, FIT, cycles=2)

    assert (result.availability[0].lowest, result.availability[0].after) == (lowest, 3)


LIMITS = {
    "none": ({}, 8),
    "total": ({"maxNoOfPodsToEvictTotal": 3}, 3),
    "zero": ({"maxNoOfPodsToEvictTotal": 0}, 0),
    "per node": ({"maxNoOfPodsToEvictPerNode": 1}, 2),
    "per namespace": ({"maxNoOfPodsToEvictPerNamespace": 3}, 6),
    "node selector": ({"nodeSelector": "kubernetes.io/hostname!=old"}, 4),
    "one node is not a cluster": ({"nodeSelector": "kubernetes.io/hostname=old"}, 0),
}


@pytest.mark.parametrize(("policy", "expected"), LIMITS.values(), ids=list(LIMITS))
def test_limits(policy, expected):
    apps = [each for namespace in "ab" for each in an_app("web", 1, ["old", "older"] * 2, namespace=namespace)]

    result = deschedule([OLD, a_node("older", taints=RETIRING), a_node("new", 16), *apps], TAINTS, policy=policy)

    assert result.summary.evicted == expected


def test_profiles_share_limits_and_balance_comes_last():
    objects = [OLD, a_node("n0"), a_node("n1"), *an_app("twin", 1, ["n0"] * 2), *an_app("web", 1, ["old"])]
    policy = a_policy(a_profile("RemoveDuplicates"), a_profile(TAINTS), maxNoOfPodsToEvictTotal=1)

    result = run(objects, {"deschedule": {"policy": policy}})

    assert (evicted(result), list(spared(result))) == (["web-0"], ["twin-1"])


def web(age=None, annotations=None, **pod):
    return with_past(an_app("web", 1, ["old"], **pod), age, annotations)


SCRATCH = [{"name": "tmp", "emptyDir": {}}]
CLAIMED = [*a_disk("d", "a"), *web(volumes=mounts("d"))]
FAST_ONLY = {
    "extraEnabled": ["PodsWithPVC"],
    "config": {"PodsWithPVC": {"protectedStorageClasses": [{"name": "fast"}]}},
}
RELUCTANT = {"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""}
LOOSELY_OWNED = owned_by(an_object("Job", "job"), a_pod(on="old"))
LOOSELY_OWNED["metadata"]["ownerReferences"][0]["controller"] = False
PROTECTIONS = {
    "plain": (web(), {}, True),
    "bare": ([a_pod(on="old")], {}, False),
    "an owner that is no controller": ([LOOSELY_OWNED], {}, True),
    "static": (web(annotations={"kubernetes.io/config.mirror": "x"}), {}, False),
    "daemon": (web(kind="DaemonSet"), {}, False),
    "daemon, allowed": (web(kind="DaemonSet"), {"evictDaemonSetPods": True}, True),
    "emptyDir": (web(volumes=SCRATCH), {}, False),
    "hostPath": (web(volumes=[{"name": "logs", "hostPath": {"path": "/var"}}]), {}, False),
    "emptyDir, allowed": (web(volumes=SCRATCH), {"evictLocalStoragePods": True}, True),
    "emptyDir, unprotected": (
        web(volumes=SCRATCH),
        {"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"]}},
        True,
    ),
    "annotated": (web(volumes=SCRATCH, annotations={"descheduler.alpha.kubernetes.io/evict": ""}), {}, True),
    "critical": (web(priority=2_000_000_000), {}, False),
    "at the threshold": (web(priority=10), {"priorityThreshold": {"value": 10}}, False),
    "under the threshold": (web(priority=9), {"priorityThreshold": {"value": 10}}, True),
    "threshold by name": (
        [an_object("PriorityClass", "p", value=5), *web(priority=9)],
        {"priorityThreshold": {"name": "p"}},
        False,
    ),
    "threshold lifted": (web(priority=10), {"priorityThreshold": {"value": 1}, "evictSystemCriticalPods": True}, True),
    "claim": (CLAIMED, {}, True),
    "claim, protected": (CLAIMED, {"ignorePvcPods": True}, False),
    "claim of another class": (CLAIMED, {"podProtections": FAST_ONLY}, True),
    "no budget": (web(), {"ignorePodsWithoutPDB": True}, False),
    "a budget": ([*web(), a_budget("web", maxUnavailable=1)], {"ignorePodsWithoutPDB": True}, True),
    "other labels": (web(), {"labelSelector": {"matchLabels": {"app": "db"}}}, False),
    "other namespace": (web(), {"namespaceLabelSelector": {"matchLabels": {"team": "x"}}}, False),
    "too young": (web(age=5399), {"minPodAge": "1h30m"}, False),
    "old enough": (web(age=5400), {"minPodAge": "1h30m"}, True),
    "too few replicas": (web(), {"minReplicas": 2}, False),
    "prefers to stay": (web(annotations=RELUCTANT), {}, True),
    "must stay": (web(annotations=RELUCTANT), {"noEvictionPolicy": "Mandatory"}, False),
}


@pytest.mark.parametrize(("objects", "evictor", "goes"), PROTECTIONS.values(), ids=list(PROTECTIONS))
def test_default_evictor(objects, evictor, goes):
    assert deschedule([OLD, *nodes_at_noon("new"), *objects], TAINTS, evictor).summary.evicted == goes
