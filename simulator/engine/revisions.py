"""The old and new pods of workloads that roll, kept up to date, so that a rollout's turn costs only what it changes."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from typing import Any

from simulator.cluster.caches import cached_on
from simulator.cluster.state import Cluster
from simulator.engine.workloads import Workloads
from simulator.kube.pod import Pod
from simulator.kube.workloads import WorkloadId

REVISION = "whatif/revision"
"""An annotation that tells a rollout's pods, and their replacements, from those that were there before."""
Order = Callable[[Pod, int], tuple[Any, ...]]
"""Of an old pod, given how many old ones share its node. It must not come earlier as those become fewer."""


class Revisions:
    def __init__(self, revision: str, order: Order, pods: Iterable[Pod]) -> None:
        self.revision, self._order = revision, order
        self.old: dict[str, Pod] = {}
        self.new: dict[str, Pod] = {}
        self.old_available = self.new_available = 0
        self.unavailable: dict[str, Pod] = {}
        """Of the new."""
        self._old_on: dict[str, dict[str, Pod]] = {}
        self._queue: list[tuple[tuple[Any, ...], str, int, Pod]] = []
        self._unqueued: set[str] = set()
        """Nodes that have gained an old pod."""
        self._tie = count()
        for pod in pods:
            self.count(pod, 1)

    def count(self, pod: Pod, by: int) -> None:
        is_available = pod.available
        if pod.annotations.get(REVISION) == self.revision:
            homes = [self.new] if is_available else [self.new, self.unavailable]
            self.new_available += by * is_available
        else:
            homes = [self.old, self._old_on.setdefault(pod.node, {})]
            self.old_available += by * is_available
            self._unqueued.update([pod.node] if by > 0 else ())
        for home in homes:
            if by > 0:
                home[pod.key] = pod
            else:
                del home[pod.key]

    def first_old(self, most: int) -> list[Pod]:
        for pod in (pod for node in self._unqueued for pod in self._old_on[node].values()):
            heapq.heappush(self._queue, self._entry(pod))
        self._unqueued.clear()
        first: dict[str, tuple[tuple[Any, ...], str, int, Pod]] = {}
        while self._queue and len(first) < most:
            place, key, _, pod = entry = heapq.heappop(self._queue)
            if self.old.get(key) is pod and key not in first:
                if (now := self._entry(pod))[0] == place:
                    first[key] = entry
                else:
                    heapq.heappush(self._queue, now)
        for entry in first.values():
            heapq.heappush(self._queue, entry)
        return [entry[-1] for entry in first.values()]

    def _entry(self, pod: Pod) -> tuple[tuple[Any, ...], str, int, Pod]:
        return self._order(pod, len(self._old_on[pod.node])), pod.key, next(self._tie), pod


class RevisionIndex:
    def __init__(self, cluster: Cluster, workloads: Workloads) -> None:
        self._cluster, self._workloads, self._kept = cluster, workloads, dict[WorkloadId, Revisions]()

    def of(self, workload: WorkloadId, revision: str, order: Order) -> Revisions:
        if (found := self._kept.get(workload)) is None or found.revision != revision:
            found = self._kept[workload] = Revisions(revision, order, self._workloads.pods(workload))
            self._cluster.keep_up(self)
        return found

    def forget(self, workload: WorkloadId) -> None:
        """Once it no longer rolls, which only saves time."""
        self._kept.pop(workload, None)
        if not self._kept:
            self._cluster.let_go(self)

    def count(self, pod: Pod, row: int, by: int) -> None:
        if pod.active and (found := self._kept.get(self._workloads.of(pod))):
            found.count(pod, by)


class _Unready:
    def __init__(self, workloads: Workloads) -> None:
        self._workloads, self.counts = workloads, dict[WorkloadId, int]()

    def count(self, pod: Pod, row: int, by: int) -> None:
        if pod.active and not pod.ready and (left := self.counts.pop(workload := self._workloads.of(pod), 0) + by):
            self.counts[workload] = left


@cached_on()
def unready_workloads(cluster: Cluster, workloads: Workloads) -> Mapping[WorkloadId, int]:
    """How many replicas of each are not ready. It is kept up to date, and leaves out those with none."""
    return cluster.index(lambda _: _Unready(workloads)).counts
