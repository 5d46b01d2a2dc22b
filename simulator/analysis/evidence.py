"""Signs, in a snapshot's own objects or in how it was exported, that the cluster has more than the snapshot shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from simulator.cluster import Cluster, cached_on
from simulator.engine.workloads import Workloads
from simulator.kube.kinds import missing, plural_of
from simulator.kube.snapshot import ExportFailure, SettledBy, Snapshot
from simulator.kube.workloads import Workload
from simulator.unknowns import Doubt, Unknown
from simulator.words import listed


@cached_on()
def signs_of_missing_objects(cluster: Cluster, workloads: Workloads) -> list[ExportFailure]:
    """The first for each kind and namespace."""
    snapshot, found = cluster.snapshot, dict[tuple[str, str], ExportFailure]()
    for sign in (*snapshot.failures, *_of_pods(snapshot, workloads), *_of_nodes(snapshot)):
        found.setdefault((sign.kind, sign.namespace), sign)
    return list(found.values())


def unknown_from(sign: ExportFailure, doubt: Doubt = Doubt.NONE) -> Unknown:
    where = f" of namespace {sign.namespace}" if sign.namespace else ""
    unknown = missing(sign.kind, f"{plural_of(sign.kind)}{where} may be missing, because {sign.cause}", doubt)
    if sign.settled_by is SettledBy.NOTHING or (sign.namespace and not sign.name):  # an added file cannot show it
        return replace(unknown, fix="Export the cluster again, and check that kubectl reports no error.")
    return unknown


def _of_pods(snapshot: Snapshot, workloads: Workloads) -> Iterator[ExportFailure]:
    if podless := _podless(snapshot, workloads):
        yield ExportFailure("Pod", f"the dump has none of {listed(podless, 2)}, which should have some")
    if snapshot.objects.get("Node") and "Pod" not in snapshot.kinds:
        yield ExportFailure("Pod", "the dump has nodes and no pod at all")
    if bare := _nodes_without_their_daemons(snapshot):
        yield ExportFailure("Pod", f"the dump has none on {listed(bare, 2)}, and fewer than its DaemonSets count")
    shapes = snapshot.layout.by_shape
    if hollow := [key for shape, pods in shapes.items() if not shape.spec.containers for key in pods]:
        yield ExportFailure("Pod", f"the containers of {listed(hollow, 2)} were left out")


def _podless(snapshot: Snapshot, workloads: Workloads) -> list[str]:
    """Workloads that should have pods, by their own status or else by their spec, and have not one."""
    shapes = snapshot.layout.by_shape
    with_pods = set(map(workloads.of_shape, shapes))
    wanting = [
        each
        for objects in snapshot.objects.values()
        for each in objects
        if isinstance(each, Workload) and (each.metadata.namespace, each.metadata.name, each.kind) not in with_pods
        if _expected_pods(each) and not _is_go_between(each)
    ]
    labels: dict[str, list[dict[str, str]]] = {}
    for shape in shapes if wanting else ():
        labels.setdefault(shape.namespace, []).append(shape.labels)
    # Its pods may be there without the ReplicaSet that leads to them.
    return [each.key for each in wanting if not any(map(each.selector.matches, labels.get(each.namespace, ())))]


def _is_go_between(workload: Workload) -> bool:
    return workload.kind in ("ReplicaSet", "Job") and workload.metadata.controller is not None


def _expected_pods(workload: Workload) -> int:
    """A controller that has reported knows best: a quota may be keeping it from making any."""
    status = workload.status
    if workload.kind in ("DaemonSet", "Job"):
        return status.current_number_scheduled or status.active
    if status.observed_generation or status.replicas is not None:
        return status.replicas or 0
    return workload.replicas


def _nodes_without_their_daemons(snapshot: Snapshot) -> list[str]:
    """An empty node alone is no sign, and neither is a count that lags."""
    empty = [node.name for node in snapshot.objects.get("Node", ()) if node.name not in snapshot.layout.by_node]
    seen = Counter[tuple[str, str]]()
    for shape, pods in snapshot.layout.by_shape.items() if empty else ():
        if shape.owner and shape.owner.kind == "DaemonSet":
            seen[shape.namespace, shape.owner.name] += len(pods)
    daemon_sets = (each for each in snapshot.objects.get("DaemonSet", ()) if isinstance(each, Workload))
    return empty if any(_expected_pods(each) > seen[each.namespace, each.name] for each in daemon_sets) else []


def _of_nodes(snapshot: Snapshot) -> Iterator[ExportFailure]:
    nodes = {node.name for node in snapshot.objects.get("Node", ())}
    hosts = ((name, pods) for name, pods in snapshot.layout.by_node.items() if name and name not in nodes)
    if absent := sorted(name for name, pods in hosts if any(pod.ready and pod.active for pod in pods.values())):
        yield ExportFailure("Node", f"pods run on {listed(absent, 2)}, which the dump lacks")
