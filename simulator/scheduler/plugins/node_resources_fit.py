from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from simulator.cluster import Cluster, Ints, Mask, Rows, cached_on
from simulator.devices.wants import served_resources
from simulator.kube.meta import Document
from simulator.kube.pod import Pod
from simulator.kube.quantity import CPU, MEMORY, PODS, STORAGE, describe_amount, is_extended, to_amounts, write_amount
from simulator.kube.releases import Since
from simulator.kube.requests import NON_ZERO_DEFAULTS, pod_requests
from simulator.kube.shape import Shape
from simulator.kube.strict import Strict, convert_strictly
from simulator.scheduler.framework.outcomes import Failure, Finding, Rejection
from simulator.scheduler.framework.plugin import Coupling, JudgesRoom, Standing, Trial, without_pods
from simulator.scheduler.framework.replicas import OwnScore
from simulator.scheduler.plugins.resource_scoring import Scoring, ScoringStrategy, fit_scores, scored_resources

_FIRST = {PODS: 0, CPU: 1, MEMORY: 2, STORAGE: 3}


class _Args(Strict):
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    scoring_strategy: ScoringStrategy = ScoringStrategy("LeastAllocated")


def _reason(resource: str) -> str:
    return "Too many pods" if resource == PODS else f"Insufficient {resource}"


def _limit(resource: str) -> str:
    return "pod slots" if resource == PODS else resource


class _RoomTrial:
    def __init__(self, cluster: Cluster, wanted: list[tuple[str, int]], row: int) -> None:
        nodes, served = cluster.nodes, served_resources(cluster)
        if served:
            wanted = [each for each in wanted if each[0] not in served or nodes.allocatable(each[0])[row]]
        self._sizes = {resource: nodes.allocatable(resource).item(row) - amount for resource, amount in wanted}
        self._spare = {resource: size - nodes.requested(resource).item(row) for resource, size in self._sizes.items()}

    def shift(self, other: Pod, by: int) -> None:
        spare = self._spare
        spare[PODS] -= by
        for resource, amount in other.shape.held.items():
            if resource in spare:
                spare[resource] -= by * amount

    def failures(self) -> Sequence[Failure]:
        if min(self._spare.values()) >= 0:
            return ()
        short = [resource for resource, spare in self._spare.items() if spare < 0]
        return [Failure(_reason(name), name == PODS or self._sizes[name] >= 0, _limit(name)) for name in short]


class NodeResourcesFit(JudgesRoom):
    """Keeps pods to nodes with room for their requests, and prefers nodes by how full they are."""

    name = "NodeResourcesFit"
    runs_on_kubelet = True
    alike_by_shape = True
    reports_every_reason = True

    def __init__(self, args: Document) -> None:
        self._args = convert_strictly(args, _Args)
        self._scoring = Scoring(self._args.scoring_strategy)
        self.waived: set[str] = set()
        """Resources that another plugin of the profile judges instead."""

    @classmethod
    def args_beside_extenders(cls, args: Document, resources: Sequence[str]) -> Document:
        return args | {"ignoredResources": list(resources)}

    def coupling(self, shape: Shape, cluster: Cluster) -> Coupling:
        return Coupling.NONE

    def short_of(self, resource: str, nodes: Mask) -> Rejection:
        return Rejection(nodes, _reason(resource), True, limit=_limit(resource))

    def needs(self, shape: Shape) -> list[tuple[str, int]]:
        """A request of zero fits even an overcommitted node."""
        wanted = [(name, amount) for name, amount in shape.requests.items() if amount and not self._ignores(name)]
        wanted = [each for each in wanted if each[0] not in self.waived or shape.spec.node_name]
        return sorted((dict(wanted) | {PODS: 1}).items(), key=lambda each: (_FIRST.get(each[0], 4), each[0]))

    def filter(self, pod: Pod, cluster: Cluster) -> list[Rejection]:
        nodes, rejections = cluster.nodes, []
        for resource, amount in _needs(cluster, self, pod.shape):
            free = nodes.free(resource)
            short = free < amount
            if resource not in _FIRST and resource in served_resources(cluster):
                short &= nodes.allocatable(resource) > 0  # elsewhere a DeviceClass provides it
            if not np.count_nonzero(short):
                continue
            reason, explain = _reason(resource), partial(_shortfall, cluster, resource, amount)
            distance = partial(_share_missing, free, amount)
            if resource != PODS and amount > _smallest(cluster, resource):
                too_small = short & (nodes.allocatable(resource) < amount)
                rejections.append(Rejection(too_small, reason, False, explain, distance, _limit(resource)))
                short &= ~too_small
            rejections.append(Rejection(short, reason, True, explain, distance, _limit(resource)))
        return rejections

    def trials(self, pod: Pod, cluster: Cluster) -> Callable[[int], Trial]:
        return partial(_RoomTrial, cluster, _needs(cluster, self, pod.shape))

    def standing(self, pod: Pod, cluster: Cluster) -> Standing:
        return Standing(tuple(_needs(cluster, self, pod.shape)))

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints:
        return fit_scores.column(cluster, self._scoring, _scored(cluster, self._scoring, pod.shape)).take(rows)

    def replica_scores(self, pod: Pod, cluster: Cluster) -> list[OwnScore]:
        return [OwnScore.of(fit_scores, cluster, self._scoring, _scored(cluster, self._scoring, pod.shape))]

    def score_rebuilt(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints:
        return self.score(pod, *without_pods(cluster, rows))

    def _ignores(self, resource: str) -> bool:
        args = self._args
        named = resource in args.ignored_resources or resource.partition("/")[0] in args.ignored_resource_groups
        return named and is_extended(resource)


@cached_on("Node")
def _smallest(cluster: Cluster, resource: str) -> int:
    return int(cluster.nodes.allocatable(resource).min(where=cluster.nodes.present, initial=2**62))


@cached_on()
def _needs(cluster: Cluster, plugin: NodeResourcesFit, shape: Shape) -> list[tuple[str, int]]:
    return plugin.needs(shape)


@cached_on()
def _scored(cluster: Cluster, scoring: Scoring, shape: Shape) -> tuple[tuple[str, int, int], ...]:
    pod_level = cluster.release.minor < Since.FIT_SCORES_CONTAINERS_ONLY
    requests = to_amounts(pod_requests(shape.spec, defaults=NON_ZERO_DEFAULTS, pod_level=pod_level))
    return tuple(
        (r.name, r.weight or 1, requests.get(r.name, 0)) for r in scored_resources(scoring.resources, requests)
    )


def _share_missing(free: Ints, amount: int) -> Any:
    return np.minimum(np.maximum(1 - free / amount, 0), 1)


def _shortfall(cluster: Cluster, resource: str, amount: int, row: int) -> Finding:
    size = cluster.nodes.allocatable(resource).item(row)
    free = size - cluster.nodes.requested(resource).item(row)
    missing = amount - free
    if resource == PODS:
        return Finding(f"all {size} pod slots are taken", f"free {missing} of its pod slots", resource, missing)
    if not size:
        return Finding(f"has no {resource}", f"drop the {resource} request", resource, missing)
    needs, short, left, whole = map(partial(describe_amount, resource), (amount, missing, max(free, 0), size))
    detail = f"{resource} is {short} short: needs {needs}, {left} free of {whole}"
    usable = free - free % 2**20 if free > 2**20 and resource != CPU else free
    fix = f"lower the {resource} request to {write_amount(resource, usable)}"
    return Finding(detail, fix if free > 0 else f"free {short} of {resource}", resource, missing)
