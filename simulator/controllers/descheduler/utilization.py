"""What the two utilisation strategies share: how full nodes are, and moving load from some to others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from msgspec import field
from numpy.typing import NDArray

from simulator.cluster import Cluster, Ints, Mask
from simulator.controllers.descheduler.args import Names
from simulator.controllers.descheduler.cycle import Turn, cheapest_first
from simulator.controllers.descheduler.strategy import Point, Strategy
from simulator.errors import InputError
from simulator.kube.meta import Count
from simulator.kube.pod import Pod
from simulator.kube.quantity import CPU, MEMORY, PODS, Amounts
from simulator.kube.taints import untolerated

Percentages = dict[str, float]


@dataclass(frozen=True, slots=True)
class Usage:
    """As it was when the strategy began."""

    cluster: Cluster
    of_nodes: dict[str, Ints]
    of_pod: Callable[[Pod], Amounts | None]

    @classmethod
    def requested(cls, cluster: Cluster, listed: Percentages) -> Usage:
        columns = {name: cluster.nodes.requested(name).copy() for name in (*listed, CPU, MEMORY, PODS)}
        return cls(cluster, columns, lambda pod: pod.requests)

    def percent(self, resource: str) -> NDArray[np.float64]:
        room = self.cluster.nodes.allocatable(resource)
        return np.where(room > 0, self.of_nodes[resource] * 100 / np.maximum(room, 1), 0.0)

    def within(self, limits: Percentages) -> Mask:
        mask = self.cluster.nodes.present.copy()
        for resource, limit in limits.items():
            mask &= self.percent(resource) <= limit
        return mask

    def amounts(self, limits: Percentages) -> dict[str, Ints]:
        """What each node holds when filled to these limits; a resource that they omit fills to the brim."""
        room = self.cluster.nodes.allocatable
        return {name: (room(name) * float(limits.get(name, 100)) / 100).astype(np.int64) for name in self.of_nodes}

    def bulk(self, node: str) -> int:
        """The descheduler ranks nodes by millicores, bytes and pods added together."""
        return sum(int(column[self.cluster.nodes.row_of[node]]) for column in self.of_nodes.values())


def check_percentages(percentages: Percentages, at: str) -> None:
    if not percentages:
        raise InputError("is missing", field=at, fix="Give a percentage for cpu, memory or pods.")
    for resource, percent in percentages.items():
        if not 0 <= percent <= 100:
            raise InputError(f"{percent:g} is not a percentage", field=f"{at}.{resource}", fix="Give 0 to 100.")


class UtilizationStrategy(Strategy):
    point: ClassVar[Point] = "balance"

    thresholds: Percentages = {}
    number_of_nodes: Count = 0
    evictable_namespaces: Names = field(default_factory=Names)

    def check(self) -> None:
        check_percentages(self.thresholds, "thresholds")
        if self.evictable_namespaces.include:
            raise InputError("is not supported", field="evictableNamespaces.include", fix="Use exclude.")

    def has_work(self, turn: Turn, under: Mask, others: Mask, otherwise: str) -> bool:
        count = int(under.sum())
        if not count:
            turn.remark("no node is under all its thresholds")
        elif count <= self.number_of_nodes:
            turn.remark(
                f"it needs more than numberOfNodes, {self.number_of_nodes}, under the thresholds; there are {count}"
            )
        elif not others.any():
            turn.remark(otherwise)
        return count > self.number_of_nodes and bool(others.any())


class Transfer:
    """Evicts from nodes for as long as the destinations, taken together, have room under their targets."""

    def __init__(self, turn: Turn, usage: Usage, destinations: Mask, targets: Percentages, namespaces: Names) -> None:
        nodes = usage.cluster.nodes
        self._turn, self._usage, self._namespaces, self._targets = turn, usage, namespaces, usage.amounts(targets)
        self._room = {
            name: sum((self._targets[name] - used)[destinations].tolist()) for name, used in usage.of_nodes.items()
        }
        self._taints = {nodes[name].spec.taints for name in nodes.names(destinations)}

    def relieve(self, node: str, pods: list[Pod], why: str, to_target: bool, most: int | None = None) -> None:
        """`to_target` stops once the node is down to its target; without it, the node is emptied."""
        turn, row, evicted = self._turn, self._usage.cluster.nodes.row_of[node], 0
        excess = {name: int(used[row] - self._targets[name][row]) for name, used in self._usage.of_nodes.items()}
        for pod in sorted(pods, key=cheapest_first):
            if min(self._room.values()) <= 0 or (to_target and max(excess.values()) <= 0):
                return
            if evicted == most or turn.cycle.limit_reached(node):
                return
            load = self._usage.of_pod(pod)
            if load is not None and self._may_move(pod) and turn.evict(pod, why):
                evicted += 1
                for name in excess:
                    amount = 1 if name == PODS else load.get(name, 0)
                    excess[name] -= amount
                    self._room[name] -= amount

    def _may_move(self, pod: Pod) -> bool:
        tolerations = pod.spec.tolerations
        welcome = any(len(tolerations) >= len(each) and not untolerated(each, tolerations) for each in self._taints)
        return welcome and not pod.terminating and self._namespaces.admits([pod.namespace])
