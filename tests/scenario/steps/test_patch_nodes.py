import pytest

from simulator.errors import InputError
from tests.builders import a_budget, a_node, a_workload, an_app, counts, run

GPU = [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]
OPENINGS = {
    "a label": ({}, {"nodeSelector": {"disk": "ssd"}}, {"labels": {"disk": "ssd"}}),
    "a taint, by key": ({"taints": GPU}, {}, {"removeTaints": ["gpu"]}),
    "a taint, with its effect": ({"taints": GPU}, {}, {"removeTaints": ["gpu:NoSchedule"]}),
    "a taint's value": (
        {"taints": GPU},
        {"tolerations": [{"key": "gpu", "value": "no"}]},
        {"taints": ["gpu=no:NoSchedule"]},
    ),
    "uncordon": (
        {"unschedulable": True, "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]},
        {},
        {"cordon": False},
    ),
}


@pytest.mark.parametrize(("node", "pod", "change"), OPENINGS.values(), ids=list(OPENINGS))
def test_a_change_lets_a_pending_pod_in(node, pod, change):
    objects = [a_node("n0", **node), *an_app("web", 1, [None], **pod)]

    assert run(objects).summary.pending == 1
    assert run(objects, {"patchNodes": {"nodes": ["n0"]} | change}).summary.pending == 0


@pytest.mark.parametrize("change", [{"cordon": True}, {"taints": GPU}, {"removeLabels": ["disk"]}])
def test_a_closed_node_keeps_its_pods_and_takes_no_more(change):
    objects = [a_node("n0", labels={"disk": "ssd"}), *an_app("web", 1, ["n0"], nodeSelector={"disk": "ssd"})]

    result = run(objects, {"patchNodes": {"nodes": ["n0"]} | change}, {"scale": {"replicas": 2}})

    assert counts(result, "evicted", "pending") == {"evicted": 0, "pending": 1}
    assert result.steps[0].tables[1].rows == [["default/web", 1]]


def test_no_execute_evicts_whatever_the_budget_and_not_onto_the_next_node():
    tolerant = an_app("stays", 1, ["n0"], tolerations=[{"key": "x", "operator": "Exists"}])
    objects = [
        a_node("n0"),
        a_node("n1"),
        a_node("n2", 1),
        *an_app("web", 1, ["n0"]),
        a_budget("web", minAvailable=1),
        *tolerant,
    ]

    result = run(objects, {"patchNodes": {"nodes": ["n0", "n1"], "taints": ["x:NoExecute"]}})

    assert [(each.pod, each.to) for each in result.evictions] == [("default/web-0", "n2")]


def test_daemon_sets_follow_labels():
    objects = [a_node("n0", labels={"role": "a"}), *an_app("old", 1, ["n0"], "DaemonSet", nodeSelector={"role": "a"})]
    objects.append(a_workload("new", kind="DaemonSet", nodeSelector={"role": "b"}))

    result = run(objects, {"patchNodes": {"nodes": ["n0"], "labels": {"role": "b"}}})

    assert {each.workload: each.after for each in result.availability} == {"default/new": 1, "default/old": 0}
    assert result.steps[0].tables[0].rows == [["n0", "gains label role=b; loses label role=a"]]


REFUSED = {
    "": {},
    ".labels": {"labels": {"team": "a b"}},
    ".taints[0]": {"taints": ["gpu"]},
    ".taints[0].effect": {"taints": ["gpu:NoSchedul"]},
    ".removeTaints": {"removeTaints": ["gpus"]},
    ".removeLabels": {"removeLabels": ["absent"]},
}


@pytest.mark.parametrize(("field", "change"), REFUSED.items(), ids=list(REFUSED))
def test_a_bad_change_is_refused_by_field(field, change):
    with pytest.raises(InputError) as caught:
        run([a_node("n0", taints=GPU)], {"patchNodes": {"nodes": ["n0"]} | change})

    assert caught.value.field == f"spec.steps[0].patchNodes{field}"
