"""What one scheduling cycle found. It describes the cluster as it was, so read it before changing anything."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simulator.cluster import Cluster, Ints, Mask, Rows
from simulator.kube.pod import Pod
from simulator.scheduler.framework.outcomes import Failure, NoPreemption, Preemption, Rejection

NO_ROWS: Rows = np.zeros(0, np.intp)


@dataclass(slots=True)
class FilterResult:
    """One plugin's rejections, in its own order."""

    plugin: str
    rejections: list[Rejection]
    reports_every_reason: bool = False
    source: Any = None
    """The Plugin, unless an extender or the choice of nodes gave the verdict."""

    def failures(self, row: int) -> list[Failure]:
        found = [Failure(r.reason, r.preemption_may_help, r.limit) for r in self.rejections if r.nodes[row]]
        return found if self.reports_every_reason else found[:1]


@dataclass(slots=True)
class Attempt:
    pod: Pod
    cluster: Cluster
    refusal: str = ""
    """Why the pod was not tried at all."""
    pre_filter_message: str = ""
    verdicts: list[FilterResult] = field(default_factory=list)
    held: dict[int, tuple[str, Sequence[Failure]]] = field(default_factory=dict)
    """Rows that fail once the pods nominated to them are counted: the plugin, and its reasons."""
    rows: Rows = field(default_factory=lambda: NO_ROWS)
    """The feasible rows."""
    scores: list[tuple[str, int, Ints | int]] = field(default_factory=list)
    """Plugin, weight, and unweighted scores in the order of `rows`."""
    node: str = ""
    nodes_rebuilt: bool = False
    """Whether an extender answered with whole nodes, which are then scored as if they were empty."""
    advised: Preemption | NoPreemption | None = None
    """Set when a remote scheduler decided: whom it would preempt, or why nobody."""
    reviewers: Sequence[Callable[[Attempt, list[Preemption]], list[Preemption]]] = ()
    bound: Pod | None = None
    """The pod on its node, once it has been placed."""
    turned_away: str = ""
    """Why `reserve` or `permit` refused the pod although a node fitted it."""

    def reviewed(self, options: list[Preemption]) -> list[Preemption]:
        """The ways to preempt that are left once every extender has had its say."""
        for review in self.reviewers:
            options = review(self, options)
        return options

    def reported(self) -> Iterator[tuple[Rejection, Mask]]:
        """As kube-scheduler reports them: each node only under the first plugin that it fails. Held rows aside."""
        unexplained = self.cluster.nodes.present.copy()
        if self.held:
            unexplained[list(self.held)] = False
        for verdict in self.verdicts:
            open_to_plugin = unexplained.copy() if verdict.reports_every_reason else unexplained
            for rejection in verdict.rejections:
                nodes = rejection.nodes & open_to_plugin
                unexplained &= ~nodes
                yield rejection, nodes

    def failures(self, row: int) -> Sequence[Failure]:
        if row in self.held:
            return self.held[row][1]
        for verdict in self.verdicts:
            if verdict.rejections and (found := verdict.failures(row)):
                return found
        return []

    def reason_counts(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for failure in (failure for _, failures in self.held.values() for failure in failures):
            counts[failure.reason] = counts.get(failure.reason, 0) + 1
        for rejection, nodes in self.reported():
            counts[rejection.reason] = counts.get(rejection.reason, 0) + int(np.count_nonzero(nodes))
        return {reason: count for reason, count in counts.items() if count}

    def preemptable(self, by_eviction: bool = False) -> Mask:
        """Nodes that were turned down only for reasons that removing pods might cure."""
        curable, hopeless = self.cluster.nodes.mask(), self.cluster.nodes.mask()
        for rejection, nodes in self.reported():
            helps = rejection.is_about_room if by_eviction else rejection.preemption_may_help
            (curable if helps else hopeless)[nodes] = True
        for row, (_, failures) in self.held.items():
            curable[row] = all(failure.preemption_may_help for failure in failures)
        return curable & ~hopeless

    def cause(self) -> str:
        """Why the pod fits nowhere, without the count of all nodes."""
        if self.refusal or not len(self.cluster.nodes):
            return self.refusal or "no nodes available to schedule pods"
        return f"{self.pre_filter_message or tallied(self.reason_counts())}."

    def message(self) -> str:
        """kube-scheduler's own words for a pod that fits nowhere."""
        total = len(self.cluster.nodes)
        return self.cause() if self.refusal or not total else f"0/{total} nodes are available: {self.cause()}"


def tallied(counts: Mapping[str, int]) -> str:
    return ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))
