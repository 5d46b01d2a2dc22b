"""Which nodes of a wave need no look, so that a moment on the clock does not cost a look at every pod that waits."""

from __future__ import annotations

import math
from collections.abc import Iterable

from simulator.cluster import Cluster, cached_on
from simulator.cluster.budgets import KINDS_READ, budgets_covering
from simulator.kube.pod import Pod
from simulator.kube.policy import PodDisruptionBudget


class IdleDrains:
    """Nodes on which kubectl found nothing to do. That holds until a time, or until their pods or budgets change."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._until: dict[str, float] = {}
        self._held_by: dict[PodDisruptionBudget, set[str]] = {}
        for kind in KINDS_READ:
            cluster.watch(kind, lambda old, new: self.clear())

    def clear(self) -> None:
        self._until.clear()

    def take_turn(self, node: str) -> bool:
        """Whether the node is due a look. If so, it is idle no more."""
        if self._until.get(node, 0) > self._cluster.elapsed:
            return False
        self._until.pop(node, None)
        return True

    def first_due(self) -> list[float]:
        """The earliest time at which one is due, if any is."""
        first = min(self._until.values(), default=math.inf)
        return [first] if first < math.inf else []

    def add(self, node: str, remaining: Iterable[Pod], due: Iterable[float]) -> None:
        self._until[node] = min(due, default=math.inf)
        for pod in filter(None, map(self._cluster.current, remaining)):
            for budget in budgets_covering(self._cluster, pod.shape):
                self._held_by.setdefault(budget, set()).add(node)

    def count(self, pod: Pod, row: int, by: int) -> None:
        if self._until:
            self._until.pop(pod.node, None)
            for budget in budgets_covering(self._cluster, pod.shape):
                for node in self._held_by.pop(budget, ()):
                    self._until.pop(node, None)


@cached_on()
def idle_drains(cluster: Cluster) -> IdleDrains:
    cluster.keep_up(idle := IdleDrains(cluster))
    return idle
