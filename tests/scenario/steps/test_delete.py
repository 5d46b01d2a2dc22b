import pytest

from simulator.errors import InputError
from tests.builders import a_budget, a_disk, a_node, a_workload, an_app, an_object, counts, mounts, run

CROWDED = [a_node("n0", 2), *an_app("old", 1, ["n0"] * 2, namespace="legacy"), *an_app("new", 2, [None])]
WAYS = {
    "name": {"name": "old"},
    "selector": {"selector": "app=old"},
    "namespace": {"namespace": "legacy"},
    "kubectl's short kind": {"kind": "deploy", "name": "legacy/old"},
    "manifests": {"manifests": [a_workload("old", namespace="legacy"), a_workload("absent")]},
    "the Namespace": {"manifests": [an_object("Namespace", "legacy")]},
}


@pytest.mark.parametrize("fields", WAYS.values(), ids=list(WAYS))
def test_deleting_frees_room_and_is_no_outage(fields):
    result = run([*CROWDED, a_budget("old", namespace="legacy", minAvailable=2)], {"delete": fields})

    assert result.steps[0].data["pods"] == 2
    assert counts(result, "pending", "evicted", "workloads_down") == {"pending": 0, "evicted": 0, "workloads_down": 0}


@pytest.mark.parametrize("kind", ["PodDisruptionBudget", "poddisruptionbudgets", "pdb"])
def test_deleting_a_budget_unblocks_a_drain(kind):
    objects = [a_node("n0"), a_node("n1"), *an_app("web", 1, ["n0"]), a_budget("web", minAvailable=1)]

    result = run(objects, {"delete": {"kind": kind, "name": "web"}}, {"drain": {"nodes": ["n0"]}})

    assert counts(result, "blocked", "rescheduled") == {"blocked": 0, "rescheduled": 1}


def test_a_controller_replaces_a_deleted_pod():
    result = run([a_node("n0"), *an_app("web", 1, ["n0"])], {"delete": {"kind": "Pod", "name": "web-0"}})

    assert counts(result, "placed", "pending") == {"placed": 1, "pending": 0}


def test_a_claim_stays_while_a_pod_uses_it():
    disk = a_disk("data", "a")
    objects = [a_node("n0"), *disk, *an_app("db", 1, ["n0"], volumes=mounts("data"))]

    alone = run(objects, {"delete": {"kind": "pvc"}})
    together = run(objects, {"delete": {"manifests": [*reversed(disk), a_workload("db")]}})

    assert alone.steps[0].tables[0].rows[0][-1] == "stays: default/db-0 uses it"
    assert len(together.steps[0].data["deleted"]) == 3


REFUSED = {
    "no target": ({}, ""),
    "a node": ({"kind": "node"}, ".kind"),
    "no such kind": ({"kind": "Deploymnet"}, ".kind"),
    "no such workload": ({"name": "odl"}, ".name"),
    "no such budget": ({"kind": "pdb", "name": "web"}, ".name"),
    "none is there": ({"manifests": [a_workload("old")]}, ".manifests"),
    "both ways": ({"manifests": [a_workload("new")], "name": "new"}, ".manifests"),
}


@pytest.mark.parametrize(("fields", "field"), REFUSED.values(), ids=list(REFUSED))
def test_a_bad_deletion_is_refused_by_field(fields, field):
    with pytest.raises(InputError) as caught:
        run(CROWDED, {"delete": fields})

    assert caught.value.field == f"spec.steps[0].delete{field}"
