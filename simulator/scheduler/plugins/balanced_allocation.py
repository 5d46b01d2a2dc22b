from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.cluster import Cluster, Ints, PerRow, Rows, cached_on
from simulator.cluster.caches import Formula, Numbers
from simulator.kube.meta import Document
from simulator.kube.pod import Pod
from simulator.kube.releases import Since
from simulator.kube.shape import Shape
from simulator.kube.strict import Strict, convert_strictly
from simulator.scheduler.framework.plugin import MAX_SCORE, NodeOnlyPlugin, without_pods
from simulator.scheduler.framework.replicas import OwnScore
from simulator.scheduler.plugins.resource_scoring import WeightedResource, divisors, scored_resources

_Wanted = tuple[tuple[str, int], ...]


class _Args(Strict):
    resources: tuple[WeightedResource, ...] = ()


class NodeResourcesBalancedAllocation(NodeOnlyPlugin):
    """Prefers nodes on which CPU and memory would be equally full; from 1.36, those that the pod evens out most."""

    name = "NodeResourcesBalancedAllocation"

    def __init__(self, args: Document) -> None:
        self.resources = convert_strictly(args, _Args).resources

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | int | None:
        wanted = _wanted(cluster, self, pod.shape)
        if not wanted:
            return None if wanted is None else MAX_SCORE
        return _scores_in(cluster).column(cluster, wanted).take(rows)

    def replica_scores(self, pod: Pod, cluster: Cluster) -> list[OwnScore]:
        wanted = _wanted(cluster, self, pod.shape)
        return [OwnScore.of(_scores_in(cluster), cluster, wanted)] if wanted else []

    def score_rebuilt(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | int | None:
        return self.score(pod, *without_pods(cluster, rows))


@cached_on()
def _wanted(cluster: Cluster, plugin: NodeResourcesBalancedAllocation, shape: Shape) -> _Wanted | None:
    wanted = tuple((r.name, shape.held.get(r.name, 0)) for r in scored_resources(plugin.resources, shape.held))
    is_skipped = cluster.release.minor >= Since.BALANCE_SKIPS_BEST_EFFORT and not any(amount for _, amount in wanted)
    return None if is_skipped else wanted


def _scores_in(cluster: Cluster) -> PerRow[_Wanted]:
    return _gain if cluster.release.minor >= Since.BALANCE_SCORES_THE_CHANGE else _balance


@cached_on("Node")
def _halves(cluster: Cluster, first: str, second: str) -> NDArray[np.float64]:
    """A half for each node that has both resources, and 0 for the others."""
    return np.where((cluster.nodes.allocatable(first) > 0) & (cluster.nodes.allocatable(second) > 0), 0.5, 0.0)


def _evenness_with(cluster: Cluster, numbers: Numbers, wanted: _Wanted) -> Formula:
    nodes, (view, least, _) = cluster.nodes, numbers
    terms = [
        (view(nodes.allocatable(name)), view(nodes.requested(name)), view(divisors(cluster, name)), amount)
        for name, amount in wanted
    ]
    halves = view(_halves(cluster, wanted[0][0], wanted[-1][0]))

    def shares_of(rows: Any) -> list[Any]:
        return [least(held[rows] + amount, sizes[rows]) / divisor[rows] for sizes, held, divisor, amount in terms]

    def of_two(rows: Any) -> Any:
        first, second = shares_of(rows)
        return (1 - abs(first - second) * halves[rows]) * MAX_SCORE

    def of_any(rows: Any) -> Any:
        has, shares = [sizes[rows] > 0 for sizes, *_ in terms], shares_of(rows)
        count = np.sum(has, axis=0)
        mean = sum(shares) / np.maximum(count, 1)
        squares = sum((share - mean) * (share - mean) * present for share, present in zip(shares, has, strict=True))
        half_gap = (np.max(shares, axis=0) - np.min(np.where(has, shares, 1), axis=0)) / 2
        return (1 - np.where(count == 2, half_gap, np.sqrt(squares / np.maximum(count, 1)))) * MAX_SCORE

    return of_two if len(terms) == 2 else of_any


_balance = PerRow(_evenness_with)


@PerRow
def _gain(cluster: Cluster, numbers: Numbers, wanted: _Wanted) -> Formula:
    """A pod that leaves a node as even as it was scores 75."""
    before = _evenness_with(cluster, numbers, tuple((resource, 0) for resource, _ in wanted))
    after, half = _evenness_with(cluster, numbers, wanted), MAX_SCORE // 2
    return lambda rows: half + (half + after(rows) // 1 - before(rows) // 1) // 2
