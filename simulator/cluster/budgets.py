"""Disruption budgets, worked out from the pods as they now are rather than read from a status that has gone stale."""

from __future__ import annotations

from operator import attrgetter

import msgspec

from simulator.cluster.caches import cached_on
from simulator.cluster.pod_index import Query
from simulator.cluster.selector_index import SelectorIndex
from simulator.cluster.state import Cluster
from simulator.grouping import Lazy
from simulator.kube.meta import OwnerRef
from simulator.kube.pod import Pod
from simulator.kube.policy import PodDisruptionBudget, resolve_count
from simulator.kube.shape import Shape
from simulator.kube.workloads import Workload

_SCALABLE = ("Deployment", "ReplicaSet", "StatefulSet", "ReplicationController")
KINDS_READ = ("PodDisruptionBudget", *_SCALABLE)
"""Beside pods, only objects of these kinds bear on what a budget allows."""
_UNSCALABLE = ("DaemonSet", "Job", "Node")
_by_kind_and_name = attrgetter("kind", "name")


class BudgetState(msgspec.Struct, frozen=True):
    expected: int
    desired: int
    healthy: int
    unscalable: OwnerRef | None = None
    """An owner whose replica count the budget needs, and that has none. Then it allows nothing."""

    @property
    def allowed(self) -> int:
        return 0 if self.expected <= 0 else max(0, self.healthy - self.desired)


@cached_on("PodDisruptionBudget")
def _budgets_by_namespace(cluster: Cluster) -> dict[str, SelectorIndex[PodDisruptionBudget]]:
    indexes: dict[str, SelectorIndex[PodDisruptionBudget]] = {}
    for budget in cluster.all(PodDisruptionBudget):
        indexes.setdefault(budget.namespace, SelectorIndex()).add(budget.selector, budget)
    return indexes


@cached_on("PodDisruptionBudget")
def budgets_covering(cluster: Cluster, shape: Shape) -> list[PodDisruptionBudget]:
    index = _budgets_by_namespace(cluster).get(shape.namespace)
    return sorted(index.matching(shape.labels), key=lambda budget: budget.name) if index else []


def covered_pods(cluster: Cluster, budget: PodDisruptionBudget) -> list[Pod]:
    return cluster.matching(Query(budget.selector, frozenset((budget.namespace,))))


class _Tally:
    """The pods under one budget."""

    def __init__(self, budget: PodDisruptionBudget) -> None:
        self.budget, self.pods, self.healthy, self.owners = budget, 0, 0, dict[OwnerRef, int]()
        self.state: tuple[int, BudgetState] | None = None
        """As last worked out, with the cluster's revision then."""

    def count(self, pod: Pod, by: int) -> None:
        if pod.refusal:
            return
        self.pods += by
        if pod.ready and pod.deleted is None and (pod.serial or pod.name not in self.budget.status.disrupted_pods):
            self.healthy += by
        if (owner := pod.shape.owner) and (left := self.owners.pop(owner, 0) + by):
            self.owners[owner] = left


class _Tallies:
    """Kept up to date for each budget that somebody has asked about."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._of_budget = cluster, dict[PodDisruptionBudget, _Tally]()
        self._by_namespace: dict[str, SelectorIndex[_Tally]] = {}
        self._of_shape = Lazy(self._covering)

    def count(self, pod: Pod, row: int, by: int) -> None:
        for tally in self._of_shape[pod.shape]:
            tally.count(pod, by)

    def _covering(self, shape: Shape) -> list[_Tally]:
        index = self._by_namespace.get(shape.namespace)
        return index.matching(shape.labels) if index else []

    def of(self, budget: PodDisruptionBudget) -> _Tally:
        if (tally := self._of_budget.get(budget)) is None:
            tally = self._of_budget[budget] = _Tally(budget)
            self._by_namespace.setdefault(budget.namespace, SelectorIndex()).add(budget.selector, tally)
            self._of_shape.clear()
            for pod in covered_pods(self._cluster, budget):
                tally.count(pod, 1)
        return tally


@cached_on()
def _tallies(cluster: Cluster) -> _Tallies:
    cluster.keep_up(tallies := _Tallies(cluster))
    return tallies


def budget_state(cluster: Cluster, budget: PodDisruptionBudget) -> BudgetState:
    tally = _tallies(cluster).of(budget)
    if tally.state is None or tally.state[0] != cluster.revision:
        tally.state = cluster.revision, _work_out(cluster, tally)
    return tally.state[1]


def _work_out(cluster: Cluster, tally: _Tally) -> BudgetState:
    budget, spec = tally.budget, tally.budget.spec
    if spec.max_unavailable is None and not isinstance(spec.min_available, str):
        return BudgetState(0 if spec.min_available is None else tally.pods, spec.min_available or 0, tally.healthy)
    scales: dict[tuple[str, str], int] = {}
    for owner in sorted(tally.owners, key=_by_kind_and_name):
        found = _scale(cluster, budget, owner)
        if found is None:
            return BudgetState(0, 0, 0, unscalable=owner)
        scales[found[0]] = found[1]
    expected = sum(scales.values())
    if spec.max_unavailable is not None:
        desired = max(0, expected - resolve_count(spec.max_unavailable, expected, round_up=True))
    else:
        desired = resolve_count(spec.min_available or 0, expected, round_up=True)
    return BudgetState(expected, desired, tally.healthy)


def _scale(cluster: Cluster, budget: PodDisruptionBudget, owner: OwnerRef) -> tuple[tuple[str, str], int] | None:
    """The controller whose replica count stands behind this owner, and that count."""
    if owner.kind in _UNSCALABLE:
        return None
    built_in = owner.kind in _SCALABLE and "." not in owner.api_version
    controller = cluster.find(owner.kind, f"{budget.namespace}/{owner.name}") if built_in else None
    if isinstance(controller, Workload):
        parent = controller.metadata.controller
        if parent and parent.kind == "Deployment" and (found := _deployment(cluster, budget.namespace, parent)):
            controller = found
        return (controller.kind, controller.name), controller.replicas
    if built_in and cluster.knows(owner.kind):
        return None
    if not built_in and budget.status.observed_generation and not budget.status.expected_pods:
        return None  # the real controller found no scale subresource either
    # The snapshot does not show this controller, so its pods stand in for its scale.
    return (owner.kind, owner.name), sum(p.active for p in cluster.owned_by(budget.namespace, owner.kind, owner.name))


def _deployment(cluster: Cluster, namespace: str, owner: OwnerRef) -> Workload | None:
    found = cluster.find("Deployment", f"{namespace}/{owner.name}")
    return found if isinstance(found, Workload) else None
