"""What plugins tell a `Streak`: how they would judge nodes while replicas of one pod are bound, and nothing else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, ParamSpec

from simulator.cluster import Cluster, Ints, Mask, PerRow
from simulator.cluster.caches import Formula
from simulator.kube.node import HOSTNAME

P = ParamSpec("P")
Recheck = Callable[[int], bool | None]
"""Whether a row that has just taken a replica passes a filter again. None if only a cycle can go on from here."""


class DomainCounts:
    """Some pods' count in each domain of a label. Every node must have a hostname of its own."""

    def __init__(self, cluster: Cluster, key: str, per_node: Ints, grows: Mask | None) -> None:
        """A replica adds to the count if it lands on a node of `grows`."""
        label, self.is_per_host = cluster.nodes.label(key), key == HOSTNAME
        self._grows = None if grows is None else grows.data
        totals = per_node.copy() if self.is_per_host else label.totals(per_node)
        self.codes: Sequence[int] = range(len(totals)) if self.is_per_host else label.codes.data
        self.totals = totals.data
        """By code. A replica on a node that lacks the label is in no domain."""
        self.trait: Ints = totals if self.is_per_host else label.codes
        """Nodes that agree in this have the same count, and will have until one of them takes a replica."""
        if not self.is_per_host:
            totals[0] = 0

    def of(self, rows: list[int]) -> list[int]:
        codes, totals = self.codes, self.totals
        return [totals[codes[row]] for row in rows]

    def add(self, row: int) -> None:
        if self._grows is not None and self._grows[row] and ((code := self.codes[row]) or self.is_per_host):
            self.totals[code] += 1


class OwnScore(NamedTuple):
    """Scores that depend on the node alone."""

    column: Ints
    after_binding: Formula | None = None
    """Gives a row's score again. None if no binding changes it."""

    @classmethod
    def of(cls, scores: PerRow[P], cluster: Cluster, /, *args: P.args, **kwargs: P.kwargs) -> OwnScore:
        return cls(scores.column(cluster, *args, **kwargs), scores.of_one_row(cluster, *args, **kwargs))


class RelativeScore(NamedTuple):
    """Scores that depend on the other feasible nodes too. Nodes that agree in all traits must get the same."""

    scores: Callable[[list[int], int], list[int]]
    """Given one row for each kind of feasible node, and how many nodes are feasible."""
    counts: Sequence[DomainCounts] = ()
    traits: Sequence[Ints] = ()
    """Those that no binding changes. The counts have their own."""


class Gate(NamedTuple):
    """A filter that lets a replica into a domain while its count is within a bound."""

    counts: DomainCounts
    most: Callable[[], int]

    def admits(self, rows: list[int]) -> list[bool]:
        most = self.most()
        return [count <= most for count in self.counts.of(rows)]
