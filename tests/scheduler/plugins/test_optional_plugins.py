import pytest

from simulator.errors import InputError
from simulator.scheduler.plugins.coscheduling import POD_GROUP
from tests.builders import a_container, a_node, a_pod, a_simulation, a_workload, an_app, an_object, apply, fit_of, run
from tests.fixtures.outside import enabling


def a_gang(pods, least, cpu=3, priority=0, **spec):
    members = [a_pod(f"m{i}", cpu, labels={POD_GROUP: "job"}, priority=priority) for i in range(pods)]
    return [an_object("PodGroup", "job", spec={"minMember": least} | spec), *members]


def gaps_of(result):
    return " | ".join(gap.what for gap in result.not_modelled)


TWO_NODES = [a_node("n1"), a_node("n2")]
GANGS = {
    "all fit": (a_gang(2, 2), 2, ""),
    "one too many": (a_gang(3, 3), 0, "needs 3 pods at once, and only 2 fit"),
    "enough of them fit": (a_gang(3, 2), 2, "Insufficient cpu"),
    "members missing": (a_gang(1, 2), 0, "only 1 exist"),
    "no PodGroup": (a_gang(2, 2)[1:], 0, "PodGroup default/job not found"),
    "minResources met": (a_gang(2, 2, minResources={"cpu": "8"}), 2, ""),
    "minResources short": (a_gang(2, 2, minResources={"cpu": "9"}), 0, "1 core of cpu short"),
    "preempts in vain": ([*a_gang(3, 3, priority=9), a_pod("low", 4, on="n1")], 0, "only 2 fit"),
}


@pytest.mark.parametrize(("objects", "placed", "why"), GANGS.values(), ids=list(GANGS))
def test_a_gang_lands_whole_or_not_at_all(objects, placed, why):
    result = run(TWO_NODES + objects, schedulerConfig=enabling("Coscheduling"))

    assert (result.summary.placed, result.summary.evicted) == (placed, 0)
    assert all(why in each.message for each in result.pending)


def test_a_failed_gang_leaves_its_room_to_others():
    result = run([*TWO_NODES, *a_gang(3, 3, priority=9), a_pod("solo", 4)], schedulerConfig=enabling("Coscheduling"))

    assert [each.workload for each in result.placements] == ["default/solo"]


@pytest.mark.parametrize(("most", "added", "pending"), [(5, {"general": 3}, 0), (4, {}, 5)])
def test_scale_up_serves_a_whole_gang_or_adds_nothing(most, added, pending):
    spec = {"schedulerConfig": enabling("Coscheduling"), "nodeGroups": [{"name": "general", "max": most}]}

    result = run([*TWO_NODES, *a_gang(5, 5)], {"scaleUp": {}}, **spec)

    assert (result.scale_up, result.summary.pending) == (added, pending)


def a_quota(namespace, least, most=None):
    return an_object(
        "ElasticQuota", "q", namespace, spec={"min": {"cpu": least}} | ({"max": {"cpu": most}} if most else {})
    )


def running(namespace, count, priority=0):
    return [a_pod(f"{namespace}{i}", 2, on="n1", namespace=namespace, priority=priority) for i in range(count)]


QUOTAS = {
    "borrows": ([a_quota("a", 2, 6), a_quota("b", 4), *running("a", 2)], 0, "", []),
    "over max": ([a_quota("a", 2, 4), a_quota("b", 6), *running("a", 2)], 0, "a/q would be over its max", []),
    "nothing to borrow": ([a_quota("a", 2), a_quota("b", 2), *running("a", 2)], 0, "sum of their min", []),
    "takes back, whatever the priority": ([a_quota("a", 2), a_quota("b", 2), *running("b", 2, 9)], 0, "", ["b"]),
    "displaces its own": ([a_quota("a", 2), a_quota("b", 2), *running("a", 1), *running("b", 1)], 5, "", ["a"]),
    "no quota spares those with one": ([a_quota("b", 8), *running("b", 4)], 9, "Insufficient cpu", []),
}  # fmt: skip


@pytest.mark.parametrize(("objects", "priority", "why", "victims"), QUOTAS.values(), ids=list(QUOTAS))
def test_elastic_quotas(objects, priority, why, victims):
    config = enabling("CapacityScheduling")
    config["profiles"][0]["plugins"]["postFilter"] = {
        "enabled": [{"name": "CapacityScheduling"}],
        "disabled": [{"name": "*"}],
    }

    result = run([a_node("n1", 8), *objects, a_pod("new", 2, namespace="a", priority=priority)], schedulerConfig=config)

    assert [why in each.message for each in result.pending] == [True] * bool(why)
    assert [each.pod.partition("/")[0] for each in result.evictions] == victims


def test_pods_that_would_preempt_each_other_for_ever_fail_the_run():
    owner, borrower = an_app("owner", 2, ["n1"], namespace="a"), an_app("urgent", 2, [None], namespace="b", priority=9)
    objects = [a_node("n1", 2), a_quota("a", 2), a_quota("b", 1), *owner, *borrower]

    result = run(objects, schedulerConfig=enabling("CapacityScheduling"))

    assert (result.passed, [each.workload for each in result.pending]) == (False, ["a/owner"])
    assert sum(each.workload == "b/urgent" for each in result.evictions) == 3
    assert any("b/urgent keep being preempted" in each for each in result.assumptions)


def a_load(node, cpu, memory="0"):
    return an_object("NodeMetrics", node, usage={"cpu": cpu, "memory": memory})


def a_pod_load(pod, cpu):
    return an_object("PodMetrics", pod, containers=[{"name": "main", "usage": {"cpu": cpu, "memory": "0"}}])


SIZES = [a_node("n1", 2), a_node("n2", 4), a_node("n3", 10)]
TENS = [a_node(name, 10, memory="10Gi") for name in ("n1", "n2", "n3", "n4")]
LOADED = [*TENS, a_load("n1", "500000000n"), a_load("n2", "5500m", "8Gi"), a_load("n3", "9")]
SCORES = {
    "smallest first": ("NodeResourcesAllocatable", {}, SIZES, [100, 75, 0]),
    "largest first": ("NodeResourcesAllocatable", {"mode": "Most"}, SIZES, [0, 25, 100]),
    "all one size": ("NodeResourcesAllocatable", {"resources": [{"name": "memory", "weight": 2**60}]}, SIZES, [0] * 3),
    # With the pod's 1.5 cores the nodes are 20%, 70% and 105% used, and the last has no metrics.
    "packing": ("TargetLoadPacking", {}, LOADED, [70, 20, 0, 0]),
    "packing to 70": ("TargetLoadPacking", {"targetUtilization": 70}, LOADED, [79, 100, 0, 0]),
    "packing by requests": ("TargetLoadPacking", {"defaultRequestsMultiplier": "0.5"}, LOADED, [55, 27, 3, 0]),
    "risk": ("LoadVariationRiskBalancing", {"safeVarianceMargin": 2}, LOADED, [93, 60, 50, 0]),
}


@pytest.mark.parametrize(("plugin", "args", "objects", "expected"), SCORES.values(), ids=list(SCORES))
def test_scores(plugin, args, objects, expected):
    answer = fit_of(objects, a_pod(), enabling(plugin, **args))

    assert [node.scores[plugin] for _, node in sorted(answer.nodes.items())] == expected


def test_packing_counts_the_pods_just_placed():
    config = enabling("TargetLoadPacking", defaultRequestsMultiplier="1")
    config["profiles"][0]["plugins"]["score"] = {
        "enabled": [{"name": "TargetLoadPacking"}],
        "disabled": [{"name": "*"}],
    }

    result = run(
        [*TENS[:2], a_load("n1", "1"), a_load("n2", "0")], apply(a_workload("web", 1, 5)), schedulerConfig=config
    )

    assert result.placements[0].nodes == {"n1": 3, "n2": 2}


def test_real_usage_follows_a_pod_that_moves():
    """The pod requests one core and uses five."""
    busy = [*TENS[:3], *an_app("web", 1, ["n1"]), a_pod_load("web-0", "5"), a_load("n1", "6")]
    objects, drain = [*busy, a_load("n2", "4"), a_load("n3", "3")], {"drain": {"nodes": ["n1"]}}

    assert run(objects, drain).evictions[0].to == "n2"
    assert run(objects, drain, schedulerConfig=enabling("RealUsage")).evictions[0].to == "n3"


def test_real_usage_is_eased_by_preemption():
    objects = [TENS[0], a_pod("hog", 1, on="n1"), a_pod_load("hog", "7"), a_load("n1", "7500m"), a_pod(priority=9)]

    result = run(objects, schedulerConfig=enabling("RealUsage"))

    assert ([each.pod for each in result.evictions], result.summary.placed) == (["default/hog"], 1)


def test_a_node_without_metrics_is_not_taken_for_idle():
    result = run([TENS[0], a_pod("old", 7.5, on="n1"), a_pod()], schedulerConfig=enabling("RealUsage"))

    assert "too busy by real cpu usage" in result.pending[0].message
    assert "no NodeMetrics for 1 of its nodes" in gaps_of(result)


@pytest.mark.parametrize(
    ("load", "placed", "why"),
    [([a_load("n1", "1")], 5, "Insufficient cpu"), ([a_load("n1", "5")], 2, "too busy"), ([], 0, "Insufficient cpu")],
)
def test_cpu_is_overcommitted_only_where_it_is_known_to_be_idle(load, placed, why):
    objects = [TENS[0], a_pod("old", 10, on="n1"), *load]

    result = run(objects, apply(a_workload("web", 1, 9)), schedulerConfig=enabling("CPUOvercommit"))

    assert (result.summary.placed, why in result.pending[0].message) == (placed, True)


def test_memory_is_never_overcommitted():
    pod = a_pod(containers=[a_container(memory="11Gi")])

    assert "Insufficient memory" in fit_of([TENS[0], a_load("n1", "0")], pod, enabling("CPUOvercommit")).message


@pytest.mark.parametrize(("per", "node"), [("cpu", "large"), ("node", "small")])
def test_cheaper_nodes(per, node):
    nodes = [a_node("a-unpriced", 16, group="odd"), a_node("large", 16, group="l"), a_node("small", 8, group="s")]
    groups = [{"name": "l", "pricePerHour": 3}, {"name": "s", "pricePerHour": 2}]

    result = run([*nodes, a_pod()], schedulerConfig=enabling("CheaperNodes", per=per), nodeGroups=groups)

    assert result.placements[0].nodes == {node: 1}
    assert "no known price" in gaps_of(result)


def test_qos_sort_lets_the_guaranteed_pod_in_first():
    whole = {"cpu": "4", "memory": "1Gi"}
    guaranteed = a_pod("z", containers=[a_container() | {"resources": {"requests": whole, "limits": whole}}])

    result = run([a_node("n1"), a_pod("a", 4), guaranteed], schedulerConfig=enabling("QOSSort"))

    assert [each.pod for each in result.pending] == ["default/a"]


@pytest.mark.parametrize(
    "plugin", ["Coscheduling", "CapacityScheduling", "TargetLoadPacking", "NodeResourceTopologyMatch"]
)
def test_what_cannot_be_known_is_said(plugin):
    result = run([*TWO_NODES, a_gang(1, 1)[1]], schedulerConfig=enabling(plugin))

    assert {"Coscheduling": "does not cover PodGroups"}.get(plugin, plugin) in gaps_of(result)


@pytest.mark.parametrize(
    ("plugin", "field", "value"),
    [
        ("NodeResourcesAllocatable", "mode", "least"),
        ("TargetLoadPacking", "defaultRequestsMultiplier", "nan"),
        ("TargetLoadPacking", "defaultRequests", {"cpu": "lots"}),
        ("RealUsage", "maxCPUPercent", 0),
        ("CPUOvercommit", "ratio", 0.5),
        ("RemoteScheduler", "address", "127.0.0.1:1"),
    ],
)
def test_a_bad_argument_is_named(plugin, field, value):
    with pytest.raises(InputError) as raised:
        a_simulation([], enabling(plugin, **{field: value}))

    assert raised.value.field == f"schedulerConfig.profiles[0].pluginConfig[0].args.{field}"
