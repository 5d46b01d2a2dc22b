import re

import pytest

from simulator.ingest import snapshot_of
from simulator.kube.kinds import KINDS
from tests.ingest.builders import (
    CLUSTER,
    NODES,
    a_node,
    a_pod,
    an_object,
    api_list,
    as_json,
    as_yaml,
    as_zip,
    load,
    owned_by,
)


def covering(*but):
    return [{"kind": f"{kind}List", "apiVersion": KINDS[kind].api_version} for kind in KINDS if kind not in but]


def test_a_whole_dump_has_no_warnings():
    mirror = a_pod("etcd", meta=owned_by("Node", "n1", "v1"))
    finished = a_pod("old", node="gone", meta=owned_by("Job", "gone", "batch/v1"), status={"phase": "Succeeded"})

    assert snapshot_of([CLUSTER, mirror, finished, *covering()]).warnings == ()


@pytest.mark.parametrize("publishes", [True, False])
def test_storage_capacities_are_missed_only_if_a_driver_publishes_them(publishes):
    driver = an_object("CSIDriver", "disk", api_version="storage.k8s.io/v1", spec={"storageCapacity": publishes})
    objects = [CLUSTER, an_object("PersistentVolumeClaim", "c"), driver, *covering("CSIStorageCapacity")]

    assert any("no CSIStorageCapacities" in each for each in snapshot_of(objects).warnings) == publishes


CLAIM = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-0"}}]
GAPS = {
    "budgets": (
        [CLUSTER, *covering("PodDisruptionBudget")],
        "no PodDisruptionBudgets. If the cluster has some.*drains",
    ),
    "classes": ([CLUSTER, *covering("PriorityClass")], "no PriorityClasses.*preemption"),
    "two of a group": ([CLUSTER, *covering("LimitRange", "ResourceQuota")], "no LimitRanges or ResourceQuotas"),
    "attach limits": ([CLUSTER, an_object("PersistentVolumeClaim", "c"), *covering("CSINode")], "no CSINodes"),
    "no nodes": (covering(), "The cluster has no nodes"),
    "absent node": ([CLUSTER, a_pod("x", node="n9"), *covering()], r"1 pod is bound.*\(n9\)"),
    "absent owner": ([CLUSTER, a_pod("x", meta=owned_by("ReplicaSet", "r")), *covering()], "ReplicaSet shop/r"),
    "custom owner": ([CLUSTER, a_pod("x", meta=owned_by("StatefulSet", "s", "kruise.io/v1")), *covering()], "custom"),
    "absent claim": ([CLUSTER, a_pod("x", volumes=CLAIM), *covering()], "shop/data-0"),
    "one namespace": ([a_node(), a_pod(), *covering()], "Every pod is in shop.*--all-namespaces"),
    "empty namespaces": ([*NODES, *covering()], "lists of pods are empty.*--all-namespaces"),
    "no containers": ([CLUSTER, a_pod("x", containers=[]), *covering()], r"no containers \(shop/x\)"),
    "no size": ([CLUSTER, an_object("Node", "n3"), *covering()], r"no status.allocatable \(n3\)"),
    "first page": ([CLUSTER, api_list("Pod", resourceVersion="7", **{"continue": "x"}), *covering()], "pages"),
}


@pytest.mark.parametrize(("documents", "pattern"), GAPS.values(), ids=list(GAPS))
def test_each_gap_gives_one_warning(documents, pattern):
    (warning,) = snapshot_of(documents).warnings

    assert re.search(pattern, warning)


def test_all_the_pages_of_a_list_are_a_whole_list():
    pages = [api_list("Pod", resourceVersion="7", **{"continue": "x"}), api_list("Pod", resourceVersion="7")]

    assert snapshot_of([CLUSTER, *pages, *covering()]).warnings == ()


def test_a_combined_list_covers_only_kinds_that_it_holds():
    assert snapshot_of([CLUSTER]).kinds == {"Node", "Pod"}
    assert snapshot_of([CLUSTER, api_list("LimitRange")]).kinds == {"Node", "Pod", "LimitRange"}


FORBIDDEN = b"Error from server (Forbidden): jobs.batch is forbidden\n"
SECOND_FILES = {
    "error below json": (as_json(CLUSTER) + FORBIDDEN, "b: part of the export failed.*jobs.batch"),
    "error above yaml": (FORBIDDEN + as_yaml(CLUSTER), "b: part of the export failed.*jobs.batch"),
    "api refusal": (as_json({"kind": "Status", "message": "jobs is forbidden"}), "b: part of the export failed"),
    "bundle errors": (as_zip({"cluster-resources/pods-errors.json": b'{"shop": "forbidden"}'}), "failed.*shop"),
    "must-gather": (as_zip({"i/cluster-scoped-resources/n.yaml": as_yaml(a_node())}), "platform's own namespaces"),
    "empty": (b"", "b was passed over: it is empty"),
    "empty in a folder": (as_zip({"pods.json": b""}), "b/pods.json was passed over: it is empty"),
    "picture": (b"\x89PNG\r\n\x1a\n\xff\xfe", "b was passed over"),
}


@pytest.mark.parametrize(("data", "pattern"), SECOND_FILES.values(), ids=list(SECOND_FILES))
def test_a_failed_part_of_an_export_is_reported(tmp_path, data, pattern):
    snapshot = load(tmp_path, {"a": as_json(CLUSTER), "b": data})

    assert any(re.search(pattern, warning) for warning in snapshot.warnings)
