"""The primary of a database, which its operator moves off a node that is being drained, and replaces if it is lost."""

from __future__ import annotations

from itertools import islice

import msgspec
from msgspec.structs import replace

from simulator.cluster.caches import cached_on
from simulator.cluster.log import Note
from simulator.cluster.pod_index import NO_ROW, owner_kind
from simulator.cluster.state import Cluster
from simulator.engine.loop import Controller, Next
from simulator.engine.simulation import Simulation
from simulator.kube.karpenter import DISRUPTED
from simulator.kube.meta import parse_document
from simulator.kube.pod import Pod
from simulator.kube.taints import UNSCHEDULABLE
from simulator.kube.workload_kinds import PrimaryRule
from simulator.kube.workloads import WorkloadId

_DRAINING = (UNSCHEDULABLE, "ToBeDeletedByClusterAutoscaler", DISRUPTED.key)


class SwitchedOver(Note, frozen=True):
    workload: WorkloadId
    old: str
    new: Pod


class _Unsettled:
    """The workloads with a primary whose pods have changed since each was last found in order."""

    def __init__(self, sim: Simulation) -> None:
        self._sim, self.workloads, self.cordons = sim, dict[WorkloadId, PrimaryRule](), frozenset[str]()
        self._kinds = _kinds_with_a_primary(sim.cluster, sim)
        self.all: dict[WorkloadId, PrimaryRule] = {}

    def count(self, pod: Pod, row: int, by: int) -> None:
        owner = pod.shape.owner
        if owner and owner.kind in self._kinds:  # a kind of another group may have the same name
            declared = self._sim.workloads.custom.kinds.of(owner.kind, owner.api_version)
            if declared and declared.primary:
                workload = self._sim.workloads.of(pod)
                self.workloads[workload] = self.all[workload] = declared.primary


class Switchovers(Controller):
    def reconcile(self, sim: Simulation) -> Next:
        if _kinds_with_a_primary(sim.cluster, sim).isdisjoint(sim.cluster.pod_index.by(owner_kind)):
            return Next(self)
        index = _index_for(sim.cluster, sim)
        if index.all and (cordons := _draining(sim.cluster)) != index.cordons:
            index.workloads, index.cordons = dict(index.all), cordons
        due, index.workloads = index.workloads, {}
        for workload, rule in sorted(due.items(), key=lambda each: each[0]):
            _elect(sim, workload, rule)
        return Next(self)


@cached_on()
def _kinds_with_a_primary(cluster: Cluster, sim: Simulation) -> set[str]:
    return {each.kind for each in sim.workloads.custom.kinds if each.primary}


@cached_on()
def _index_for(cluster: Cluster, sim: Simulation) -> _Unsettled:
    cluster.keep_up(index := _Unsettled(sim))
    for pods in cluster.pod_index.members.values():
        for pod in islice(pods.values(), 1):  # those of one shape have one owner
            index.count(pod, NO_ROW, 1)
    return index


def _elect(sim: Simulation, workload: WorkloadId, rule: PrimaryRule) -> None:
    pods = sim.workloads.pods(workload)
    primaries = [pod for pod in pods if _has_role(pod, rule)]
    primary = next((pod for pod in primaries if pod.ready), None)
    if chosen := _successor(_draining(sim.cluster), primary, pods) or primary:
        for pod in (each for each in pods if _has_role(each, rule) != (each is chosen)):
            _relabel(sim.cluster, pod, dict.fromkeys(rule.labels, rule.value if pod is chosen else rule.others))
        if primaries and chosen not in primaries:
            sim.cluster.note(SwitchedOver(workload, primaries[0].key, chosen))


def is_primary(sim: Simulation, pod: Pod) -> bool:
    resource = sim.workloads.custom.of(sim.workloads.of(pod))
    return bool(resource and (rule := resource.declared.primary) and _has_role(pod, rule))


def _has_role(pod: Pod, rule: PrimaryRule) -> bool:
    return any(pod.labels.get(label) == rule.value for label in rule.labels)


@cached_on("Node")
def _draining(cluster: Cluster) -> frozenset[str]:
    tainted = cluster.nodes.by_taints(lambda taints: any(taint.key in _DRAINING for taint in taints)) > 0
    return frozenset(cluster.nodes.names((tainted | cluster.nodes.cordoned) & cluster.nodes.present))


def _successor(draining: frozenset[str], primary: Pod | None, pods: list[Pod]) -> Pod | None:
    """A primary that works gives way only when all the others are ready, and have left its node."""
    ready = sorted((pod for pod in pods if pod.ready), key=lambda pod: pod.node in draining)
    if primary is None:
        return next(iter(ready), None)
    is_due = primary.node in draining and all(
        pod.ready and (pod is primary or pod.node != primary.node) for pod in pods
    )
    return ready[0] if is_due and ready[0].node not in draining else None


def _relabel(cluster: Cluster, pod: Pod, labels: dict[str, str]) -> None:
    document, shape = parse_document(pod.raw), pod.shape
    document["metadata"]["labels"] = shape.labels | labels
    relabelled = cluster.shapes.intern(shape.namespace, shape.labels | labels, shape.owner, shape.spec, shape.resized)
    cluster.put_pod(replace(pod, shape=relabelled, raw=msgspec.json.encode(document)))
