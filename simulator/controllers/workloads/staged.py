"""Canary and blue-green rollouts, which wait at each stage until all of its new pods are ready."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, NamedTuple

import msgspec

from simulator.controllers.workloads.rollouts import ReplicaRollout
from simulator.engine.loop import Next
from simulator.engine.roster import ControllerOf
from simulator.engine.simulation import Simulation
from simulator.kube.meta import Count, Document, Part
from simulator.kube.node import HOSTNAME
from simulator.kube.paths import merged
from simulator.kube.pod import Pod
from simulator.kube.workloads import WorkloadId

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ALL = 2**31
"""As a number of old pods to keep."""


class _CanaryScale(Part):
    replicas: Count | None = None
    weight: Count | None = None


class _Step(Part):
    set_weight: Count | None = None
    set_canary_scale: _CanaryScale | None = None


class _TrafficRouting(Part):
    max_traffic_weight: Annotated[int, msgspec.Meta(ge=1)] = 100


class StageOptions(Part):
    """In the words of Argo Rollouts."""

    steps: tuple[_Step, ...] = ()
    traffic_routing: _TrafficRouting | None = None
    dynamic_stable_scale: bool = False
    min_pods_per_replica_set: Count = 1
    preview_replica_count: Count | None = None
    anti_affinity: Document = {}


class _Stage(NamedTuple):
    new: int
    old: int


@dataclass(frozen=True)
class StagedRollout(ReplicaRollout):
    is_blue_green: bool
    options: StageOptions
    passed: int = 0

    @property
    def way(self) -> str:
        return "BlueGreen" if self.is_blue_green else "Canary"

    def reconcile(self, sim: Simulation) -> Next | None:
        if self.step(sim):
            return None
        stage, pods = self._stage(sim), self.pods(sim)
        is_reached = len(pods.old) <= stage.old and pods.new_available >= stage.new and self._others_are_ready(sim)
        return Next(replace(self, passed=self.passed + 1) if is_reached and stage.old else self)

    def watches(self, sim: Simulation) -> Collection[Hashable]:
        together = self._together(sim)
        return self.workload, *together, *map(ControllerOf, together)

    def step(self, sim: Simulation) -> bool:
        stage, is_side_by_side = self._stage(sim), self.is_blue_green or self.options.traffic_routing is not None
        return (
            not self.move(sim, *stage, *((_ALL, 0) if is_side_by_side else self.bounds()))
            and stage.new == self.replicas
        )

    def _stage(self, sim: Simulation) -> _Stage:
        stages = [each for each in self._stages() if each.old] if self.pods(sim).old else []
        return stages[self.passed] if self.passed < len(stages) else _Stage(self.replicas, 0)

    def _stages(self) -> Iterator[_Stage]:
        options, replicas = self.options, self.replicas
        if self.is_blue_green:
            yield _Stage(replicas if options.preview_replica_count is None else options.preview_replica_count, _ALL)
        elif options.traffic_routing:
            yield from self._routed(options.traffic_routing.max_traffic_weight)
        else:
            weights = (min(100, each.set_weight) for each in options.steps if each.set_weight)
            yield from (_split(replicas, Fraction(weight, 100), self.bounds()[0] > 0) for weight in weights)
            return
        yield _Stage(replicas, _ALL)

    def _routed(self, whole: int) -> Iterator[_Stage]:
        """A router splits the traffic, so the old pods stay, or go only once the new ones have taken their share."""
        options, weight, scale = self.options, 0, _CanaryScale()

        def pods_for(share: int) -> int:
            count = math.ceil(Fraction(self.replicas * min(share, whole), whole))
            return count and max(count, min(options.min_pods_per_replica_set, self.replicas))

        for step in options.steps:
            weight, scale = weight if step.set_weight is None else step.set_weight, step.set_canary_scale or scale
            new = (
                pods_for(weight if scale.weight is None else scale.weight) if scale.replicas is None else scale.replicas
            )
            yield _Stage(new, _ALL)
            if options.dynamic_stable_scale:
                yield _Stage(new, pods_for(whole - min(weight, whole)))

    def _others_are_ready(self, sim: Simulation) -> bool:
        others = map(sim.loop.running.get, self._together(sim))
        return not any(each.pods(sim).unavailable for each in others if isinstance(each, StagedRollout))

    def _together(self, sim: Simulation) -> tuple[WorkloadId, ...]:
        """A resource with several pod sets switches them over together."""
        resource = sim.workloads.custom.of(self.workload)
        return resource.workloads if resource else ()


def _split(replicas: int, share: Fraction, may_surge: bool) -> _Stage:
    """Without a router, the numbers of pods set the share. One pod more is used if that comes nearer to it."""
    totals = (replicas, replicas + 1) if may_surge else (replicas,)
    counts = (math.ceil(replicas * share), math.floor(replicas * share))
    splits = [_Stage(new, total - new) for total in totals for new in counts if 0 < new < total]
    return min(splits, key=lambda each: abs(Fraction(each.new, sum(each)) - share), default=_Stage(replicas, 0))


def keep_from_old_pods(template: Document, options: StageOptions, label: str, old: list[Pod]) -> None:
    """Adds the anti-affinity that the options require."""
    if _REQUIRED in options.anti_affinity and (
        hashes := sorted({pod.labels[label] for pod in old if label in pod.labels})
    ):
        selector = {"matchExpressions": [{"key": label, "operator": "In", "values": hashes}]}
        rules = {"podAntiAffinity": {_REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": selector}]}}
        template["spec"]["affinity"] = merged(template["spec"].get("affinity", {}), rules)
