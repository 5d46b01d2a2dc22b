"""Which refused pods are worth asking for again, without looking at every pod of an ordered StatefulSet."""

from __future__ import annotations

import heapq

from simulator.cluster import Cluster
from simulator.cluster.pod_index import NO_ROW
from simulator.engine.workloads import ordinal
from simulator.kube.meta import KubeObject
from simulator.kube.pod import Pod
from simulator.kube.shape import Shape
from simulator.kube.workloads import StatefulSet
from simulator.reasons import Reason


class AwaitsItsTurn(Reason, frozen=True):
    def __str__(self) -> str:
        return "its StatefulSet starts pods in order, and an earlier one is not ready"


class _Line:
    """One StatefulSet's pods that are not available."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}
        self._order: list[tuple[int, str]] = []

    def count(self, pod: Pod, by: int) -> None:
        if by < 0:
            self.pods.pop(pod.key, None)
        elif not pod.available:
            self.pods[pod.key] = pod
            heapq.heappush(self._order, (ordinal(pod), pod.key))

    def first(self) -> Pod | None:
        while self._order and self._order[0][1] not in self.pods:
            heapq.heappop(self._order)
        return self.pods[self._order[0][1]] if self._order else None


class Turns:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._lines = cluster, dict[tuple[str, str], _Line]()
        self.out_of_line: dict[tuple[Shape, Reason], dict[str, Pod]] = {}
        """The refused pods that wait for anything but their turn, by shape and reason."""
        self._waiting: dict[tuple[str, str], int] = {}
        self._stirred: set[tuple[str, str]] = set()
        """The StatefulSets that have changed, or whose pods have, since `due` looked."""
        for pod in cluster.refused.values():
            self.count(pod, NO_ROW, 1)
        cluster.keep_up(self)
        cluster.watch("StatefulSet", self._stateful_set_changed)

    def count(self, pod: Pod, row: int, by: int) -> None:
        owner = pod.shape.owner
        if owner and owner.kind == "StatefulSet":
            self._stirred.add(key := (pod.namespace, owner.name))
            if line := self._lines.get(key):
                line.count(pod, by)
        if not pod.refusal:
            return
        if owner and isinstance(pod.refusal, AwaitsItsTurn):
            key = pod.namespace, owner.name
            if left := self._waiting.pop(key, 0) + by:
                self._waiting[key] = left
        elif by > 0:
            self.out_of_line.setdefault((pod.shape, pod.refusal), {})[pod.key] = pod
        else:
            del (alike := self.out_of_line[pod.shape, pod.refusal])[pod.key]
            if not alike:
                del self.out_of_line[pod.shape, pod.refusal]

    def must_wait(self, pod: Pod, stateful_set: str) -> bool:
        first = (
            self._line(pod.namespace, stateful_set).first() if self._is_ordered(pod.namespace, stateful_set) else None
        )
        return first is not None and ordinal(pod) > ordinal(first)

    def due(self) -> list[Pod]:
        """Those whose turn has come since the last call, in no particular order."""
        heads: list[Pod | None] = []
        for key in self._stirred & self._waiting.keys():
            heads += [self._line(*key).first()] if self._is_ordered(*key) else self._line(*key).pods.values()
        self._stirred.clear()
        return [pod for pod in heads if pod and isinstance(pod.refusal, AwaitsItsTurn)]

    def _stateful_set_changed(self, old: KubeObject | None, new: KubeObject | None) -> None:
        self._stirred.update((each.namespace, each.name) for each in (old, new) if each)

    def _is_ordered(self, namespace: str, name: str) -> bool:
        found = self._cluster.get(StatefulSet, f"{namespace}/{name}")
        return found is not None and found.spec.pod_management_policy == "OrderedReady"

    def _line(self, namespace: str, name: str) -> _Line:
        if (line := self._lines.get((namespace, name))) is None:
            line = self._lines[namespace, name] = _Line()
            for pod in self._cluster.owned_by(namespace, "StatefulSet", name):
                line.count(pod, 1)
        return line
