"""The topology spread constraints that hold for a pod: its own, or the scheduler's defaults."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simulator.cluster import Cluster, Ints, Mask, Query, Rows, cached_on
from simulator.cluster.selector_index import SelectorIndex
from simulator.kube.podspec import SpreadConstraint
from simulator.kube.policy import Service
from simulator.kube.selectors import EVERYTHING, Selector, compile_selector
from simulator.kube.shape import Shape
from simulator.kube.taints import Toleration
from simulator.kube.workloads import Workload
from simulator.scheduler.framework.replicas import DomainCounts
from simulator.scheduler.plugins.node_affinity import Selection, nodes_of, selection_of
from simulator.scheduler.plugins.taint_toleration import repelling_nodes

_OWNERS = {"ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "ReplicationController": "v1"}


@dataclass(frozen=True, slots=True, eq=False)
class Spread:
    written: SpreadConstraint
    query: Query
    counts_itself: bool

    @classmethod
    def of(cls, written: SpreadConstraint, selector: Selector, shape: Shape) -> Spread:
        if own := {key: shape.labels[key] for key in written.match_label_keys if key in shape.labels}:
            selector &= Selector.of_labels(own)
        query = Query(selector, frozenset((shape.namespace,)), with_terminating=False)
        return cls(written, query, selector.matches(shape.labels))

    @property
    def grows(self) -> bool:
        """Whether the pod, once placed, adds to its domain's count."""
        return self.counts_itself and bool(self.query.selector.requirements)

    def domain_counts(self, cluster: Cluster, counted: Mask) -> DomainCounts:
        pods = self.per_node(cluster) * counted
        return DomainCounts(cluster, self.written.topology_key, pods, counted if self.grows else None)

    def counts_any(self, cluster: Cluster) -> bool:
        return bool(self.query.selector.requirements and cluster.per_node(self.query))

    def per_node(self, cluster: Cluster) -> Ints:
        """The scheduler counts nothing for an empty selector."""
        if not self.query.selector.requirements:
            return cluster.nodes.zeros()
        return cluster.nodes.dense(cluster.per_node(self.query))


@dataclass(frozen=True, slots=True)
class Domains:
    """The nodes whose pods a constraint counts, and the codes of the domains that those nodes make up."""

    counted: Mask
    codes: Rows


def own_constraints(shape: Shape) -> list[Spread]:
    return [Spread.of(c, compile_selector(c.label_selector), shape) for c in shape.spec.topology_spread_constraints]


@cached_on("Service")
def _services(cluster: Cluster) -> dict[str, SelectorIndex[Selector]]:
    indexes: dict[str, SelectorIndex[Selector]] = {}
    for service in cluster.all(Service):
        if service.spec.selector:
            selector = Selector.of_labels(service.spec.selector)
            indexes.setdefault(service.namespace, SelectorIndex()).add(selector, selector)
    return indexes


def sibling_selector(cluster: Cluster, shape: Shape) -> Selector:
    """What default constraints spread: the pods that share all of this one's Services and its controller."""
    selector, owner = EVERYTHING, shape.owner
    if services := _services(cluster).get(shape.namespace):
        for each in services.matching(shape.labels):
            selector &= each
    if owner and _OWNERS.get(owner.kind) == owner.api_version:
        controller = cluster.find(owner.kind, f"{shape.namespace}/{owner.name}")
        if isinstance(controller, Workload) and controller.spec.selector is not None:
            selector &= controller.selector
    return selector


@cached_on("Node")
def nodes_with_labels(cluster: Cluster, keys: tuple[str, ...]) -> Mask:
    mask = cluster.nodes.present.copy()
    for key in keys:
        mask &= cluster.nodes.label(key).codes > 0
    return mask


@cached_on("Node")
def domains_of(cluster: Cluster, shape: Shape, spread: Spread, required_keys: tuple[str, ...]) -> Domains:
    written = spread.written
    selection = selection_of(cluster, shape) if written.node_affinity_policy == "Honor" else None
    tolerations = shape.spec.tolerations if written.node_taints_policy == "Honor" else None
    return _domains(cluster, written.topology_key, required_keys, selection, tolerations)


@cached_on("Node")
def _domains(
    cluster: Cluster,
    key: str,
    required_keys: tuple[str, ...],
    selection: Selection | None,
    tolerations: tuple[Toleration, ...] | None,
) -> Domains:
    counted = nodes_with_labels(cluster, required_keys)
    if selection is not None:
        counted = counted & nodes_of(cluster, selection)
    if tolerations is not None:
        counted = counted & ~repelling_nodes(cluster, tolerations)
    return Domains(counted, np.bincount(cluster.nodes.label(key).codes[counted]).nonzero()[0])


def hard_spread_keys(shape: Shape) -> set[str]:
    spreads = shape.spec.topology_spread_constraints
    return {each.topology_key for each in spreads if each.when_unsatisfiable == "DoNotSchedule"}
