import json

from simulator.ingest import snapshot_of
from simulator.scenario import parse_scenario, run_scenario
from tests.builders import a_container, a_node, a_scenario, a_workload, an_app, an_object, apply


def journal_of(objects, *steps):
    entries = []
    run_scenario(snapshot_of(objects), parse_scenario(a_scenario(*steps)), journal=entries.append)
    return entries


def outline(entries):
    return [f"{entry['op']} {entry['object']['kind']}" for entry in entries]


def test_owners_come_before_their_pods_and_pending_pods_last():
    entries = journal_of([a_node("n0", 1)], apply(a_workload("web", 1, 2)))

    assert outline(entries) == ["apply Deployment", "apply ReplicaSet", "bind Pod", "pending Pod"]
    assert entries[2]["node"] == "n0"
    assert entries[2]["object"]["metadata"]["ownerReferences"][0]["uid"] == entries[1]["object"]["metadata"]["uid"]


def test_a_drain_cordons_then_deletes_then_binds():
    entries = journal_of([a_node("n0"), a_node("n1"), *an_app("web", 1, ["n0"])], {"drain": {"nodes": ["n0"]}})

    assert outline(entries) == ["apply Node", "delete Pod", "bind Pod"]
    assert entries[0]["object"]["spec"] == {
        "unschedulable": True,
        "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}],
    }


def test_a_binding_after_preemption_is_nominated():
    objects = [a_node("n0", 1), an_object("PriorityClass", "high", value=9), *an_app("low", 1, ["n0"])]

    entries = journal_of(objects, apply(a_workload("api", priorityClassName="high")))

    assert outline(entries)[2:] == ["delete Pod", "bind Pod", "pending Pod"]
    assert entries[3]["nominated"] is True


def test_a_pod_that_came_and_went_without_a_node_is_never_mentioned():
    entries = journal_of([a_node("n0", 1)], apply(a_workload("web", 2)), {"scale": {"replicas": 0}})

    assert {entry["object"]["kind"] for entry in entries} == {"Deployment", "ReplicaSet"}


def test_secrets_stay_out():
    containers = [a_container(env=[{"name": "KEY", "value": "hunter2"}], command=["hunter2"])]
    objects = [a_node("n0"), a_node("n1", 9), *an_app("old", 1, ["n0"], containers=containers)]
    steps = [apply(a_workload("new", containers=containers)), {"scale": {"factor": 2}}, {"drain": {"nodes": ["n0"]}}]

    text = json.dumps(journal_of(objects, *steps))

    assert '"KEY"' in text
    assert "hunter2" not in text
