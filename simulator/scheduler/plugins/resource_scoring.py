"""The arithmetic of NodeResourcesFit's strategies. It uses only operators, so it serves one node or a whole column."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from simulator.cluster import Cluster, Ints, PerRow, cached_on
from simulator.cluster.caches import Formula, Numbers
from simulator.errors import InputError
from simulator.kube.quantity import CPU, MEMORY, STORAGE, Amounts
from simulator.kube.strict import Strict
from simulator.scheduler.framework.plugin import MAX_SCORE


class WeightedResource(Strict):
    name: str
    weight: Annotated[int, msgspec.Meta(ge=0, le=100)] = 1


CPU_AND_MEMORY = (WeightedResource(CPU), WeightedResource(MEMORY))


class _Point(Strict):
    utilization: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0
    score: Annotated[int, msgspec.Meta(ge=0, le=10)] = 0


class _Curve(Strict):
    shape: tuple[_Point, ...] = ()


class ScoringStrategy(Strict):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]
    resources: tuple[WeightedResource, ...] = ()
    requested_to_capacity_ratio: _Curve = _Curve()


def scored_resources(resources: tuple[WeightedResource, ...], requests: Amounts) -> list[WeightedResource]:
    """Extended resources count only for a pod that asks for them."""
    return [r for r in resources or CPU_AND_MEMORY if r.name in (CPU, MEMORY, STORAGE) or requests.get(r.name)]


class Scoring:
    def __init__(self, strategy: ScoringStrategy) -> None:
        self.type, self.resources = strategy.type, strategy.resources
        points = strategy.requested_to_capacity_ratio.shape
        rising = all(a.utilization < b.utilization for a, b in pairwise(points))
        if self.type == "RequestedToCapacityRatio" and not (points and rising):
            raise InputError(
                "needs at least one point, in rising order of utilization",
                field="scoringStrategy.requestedToCapacityRatio.shape",
            )
        self._curve = np.array([_on_curve(points, u) for u in range(101)] if points else [], np.int64)

    def on_curve(self, percent: Any, room: Any) -> Any:
        return self._curve[percent] * (room > 0)


def _on_curve(points: tuple[_Point, ...], utilization: int) -> int:
    if utilization <= points[0].utilization:
        return points[0].score * 10
    for left, right in pairwise(points):
        if utilization <= right.utilization:
            rise = (right.score - left.score) * 10 * (utilization - left.utilization)
            return left.score * 10 + int(rise / (right.utilization - left.utilization))
    return points[-1].score * 10


@cached_on("Node")
def divisors(cluster: Cluster, resource: str) -> Ints:
    """What each node has, or 1 in place of nothing."""
    return np.maximum(cluster.nodes.allocatable(resource), 1)


@cached_on("Node")
def _total_weights(cluster: Cluster, weights: tuple[tuple[str, int], ...]) -> Ints:
    """Of the resources that each node has, or 1 in place of nothing."""
    had = ((cluster.nodes.allocatable(resource) > 0) * weight for resource, weight in weights)
    return np.maximum(sum(had, cluster.nodes.zeros()), 1)


@PerRow
def fit_scores(
    cluster: Cluster, numbers: Numbers, scoring: Scoring, wanted: tuple[tuple[str, int, int], ...]
) -> Formula:
    """`wanted` lists each resource with its weight and the pod's request."""
    nodes, (view, least, most), terms = cluster.nodes, numbers, []
    for resource, weight, amount in wanted:
        held = nodes.non_zero[resource] if resource in nodes.non_zero else nodes.requested(resource)
        terms.append((view(nodes.allocatable(resource)), view(held), view(divisors(cluster, resource)), weight, amount))
    total_weights = view(_total_weights(cluster, tuple([each[:2] for each in wanted])))
    counts_free = scoring.type == "LeastAllocated"

    def by_share(rows: Any) -> Any:
        total: Any = 0
        for sizes, held, divisor, weight, amount in terms:
            used = held[rows] + amount
            score = (
                (most(sizes[rows] - used, 0) if counts_free else least(used, sizes[rows])) * MAX_SCORE // divisor[rows]
            )
            total = total + (score if weight == 1 else score * weight)
        return total // total_weights[rows]

    def by_curve(rows: Any) -> Any:
        total: Any = 0
        weights: Any = 0
        for sizes, held, divisor, weight, amount in terms:
            score = scoring.on_curve(least(held[rows] + amount, sizes[rows]) * MAX_SCORE // divisor[rows], sizes[rows])
            total, weights = total + score * weight, weights + least(score, 1) * weight
        return (2 * total + weights) // (2 * most(weights, 1))

    return by_curve if scoring.type == "RequestedToCapacityRatio" else by_share
