"""Replacing a workload's pods by its strategy. A rollout that cannot go on waits, and resumes if room appears."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from typing import Any

from simulator.cluster import Note, cached_on
from simulator.cluster.columns import Mask
from simulator.controllers.workloads.daemons import nodes_wanting
from simulator.controllers.workloads.pinning import home_of, pinned
from simulator.controllers.workloads.primaries import is_primary
from simulator.controllers.workloads.templates import stateful_blueprint
from simulator.engine.blueprints import Blueprint
from simulator.engine.clock import Awaited
from simulator.engine.loop import Controller, Next
from simulator.engine.revisions import REVISION, Revisions
from simulator.engine.simulation import Simulation
from simulator.engine.timings import Timing
from simulator.engine.workloads import ordinal
from simulator.kube.meta import Document
from simulator.kube.node import Node
from simulator.kube.pod import Pod
from simulator.kube.policy import resolve_count
from simulator.kube.workloads import Deployment, Strategy, WorkloadId

MADE_AT = "whatif/made-at"
"""An annotation that puts the ReplicaSets made by the simulation in order."""
_MAX_UNAVAILABLE = "MaxUnavailableStatefulSet"


class Rolled(Note, frozen=True):
    workload: WorkloadId
    revision: str
    strategy: str
    replaced: int
    """How many pods it started with."""
    carried_over: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rollout(Controller):
    workload: WorkloadId
    revision: str
    replicas: int
    strategy: Strategy

    @property
    def way(self) -> str:
        return self.strategy.type

    def pods(self, sim: Simulation) -> Revisions:
        return sim.revisions.of(self.workload, self.revision, partial(self.order, sim))

    def order(self, sim: Simulation, pod: Pod, on_its_node: int) -> tuple[Any, ...]:
        """In which old pods go."""
        return _keenness(pod, on_its_node)

    def reconcile(self, sim: Simulation) -> Next | None:
        return None if self.go_on(sim) else Next(self)

    def watches(self, sim: Simulation) -> Collection[Hashable]:
        return (self.workload,)

    def step(self, sim: Simulation) -> bool:
        """Do what can be done now, and say whether nothing is left."""
        raise NotImplementedError

    def go_on(self, sim: Simulation) -> bool:
        """The same, after the first time."""
        return self.step(sim)


def progress_deadline(sim: Simulation, workload: WorkloadId) -> int:
    """After how long without progress its rollout is reported as failed. 0 for never."""
    stored = sim.workloads.object(workload)
    seconds = stored.spec.progress_deadline_seconds if isinstance(stored, Deployment) else 0
    return 0 if seconds == 2**31 - 1 else seconds


def wait_for_deadlines(sim: Simulation) -> None:
    """Of the rollouts that are stalled for good."""
    stalled = (each.workload for each in sim.loop.all(Rollout))
    if last := max(((progress_deadline(sim, each), each.key) for each in stalled), default=None):
        sim.loop.wait(sim.clock.beginning(Awaited.PROGRESS_DEADLINE, last[1], Timing.exactly(last[0])))


def split_by_revision(pods: list[Pod], revision: str) -> tuple[list[Pod], list[Pod]]:
    new = [pod for pod in pods if pod.annotations.get(REVISION) == revision]
    return [pod for pod in pods if pod.annotations.get(REVISION) != revision], new


def first_to_go(pods: list[Pod], count: int) -> list[Pod]:
    """In the order in which a ReplicaSet gives pods up."""
    crowding = Counter(pod.node for pod in pods)
    return heapq.nsmallest(count, pods, key=lambda pod: _keenness(pod, crowding[pod.node]))


def _keenness(pod: Pod, on_its_node: int) -> tuple[Any, ...]:
    cost = pod.annotations.get("controller.kubernetes.io/pod-deletion-cost", "0")
    return (
        not pod.refusal, bool(pod.node), pod.phase == "Running", pod.ready,
        int(cost) if cost.removeprefix("-").isdecimal() else 0, -on_its_node, -pod.serial,
        -pod.created.timestamp() if pod.created else 0,
    )  # fmt: skip


@dataclass(frozen=True)
class ReplicaRollout(Rollout):
    """As a Deployment does it."""

    blueprint: Blueprint

    def bounds(self) -> tuple[int, int]:
        """How many pods may be added above the replica count, and how many may be unavailable."""
        if self.strategy.type == "Recreate":
            return 0, self.replicas
        rolling = self.strategy.rolling_update
        surge, unavailable = ("25%" if each is None else each for each in (rolling.max_surge, rolling.max_unavailable))
        above, below = (
            resolve_count(surge, self.replicas, round_up=True),
            resolve_count(unavailable, self.replicas, round_up=False),
        )
        return above, below if above or below else 1

    def step(self, sim: Simulation) -> bool:
        if self.strategy.type != "OnDelete" and self.pods(sim).old:
            return not self.move(sim, self.replicas, 0, *self.bounds())
        sim.revisions.forget(self.workload)
        pods = sim.workloads.pods(self.workload)
        for pod in first_to_go(pods, len(pods) - self.replicas):
            sim.pods.delete(pod)
        for _ in range(self.replicas - len(pods)):
            sim.pods.create(self.blueprint)
        return True

    def move(self, sim: Simulation, wanted: int, kept: int, surge: int, unavailable: int) -> int:
        """Towards this many new pods and old ones, within the bounds. Returns how many old ones are left."""
        pods = self.pods(sim)
        spare = pods.new_available - max(0, self.replicas - unavailable)
        going, spare = pods.first_old(min(len(pods.old) + spare, len(pods.old) - kept)), spare + pods.old_available
        for pod in going:
            if not pod.available or spare > 0:
                sim.pods.delete(pod)
                spare -= pod.available
        if self.strategy.type == "Recreate" and (stopping := [sim.clock.shutdown(pod) for pod in going if pod.node]):
            sim.clock.hold(self.workload, max(stopping, key=attrgetter("end")))
        for pod in first_to_go(list(pods.new.values()), len(pods.new) - wanted) if len(pods.new) > wanted else ():
            sim.pods.delete(pod)
        for _ in range(min(wanted, self.replicas + surge - len(pods.old)) - len(pods.new)):
            sim.pods.create(self.blueprint)
        return len(pods.old)


def within_stateful_set_limit(sim: Simulation, at_once: int) -> int:
    """The StatefulSet controller replaces more than one pod at a time only behind a feature gate."""
    if at_once <= 1 or sim.cluster.release.has(_MAX_UNAVAILABLE):
        return at_once
    sim.notes.assume(f"A StatefulSet replaces one pod at a time, because feature gate {_MAX_UNAVAILABLE} is off.")
    return 1


@dataclass(frozen=True)
class StatefulRollout(Rollout):
    """From the highest number down, each once the ones before it are ready."""

    manifest: Document
    pod: Document
    copied: bool = True

    def step(self, sim: Simulation) -> bool:
        pods = {ordinal(pod): pod for pod in sim.workloads.pods(self.workload)}
        numbers = self._numbers(sim, pods)
        for number in sorted(pods.keys() - set(numbers), reverse=True):
            sim.pods.delete(pods[number])
        for number in (number for number in numbers if number not in pods):
            self._start(sim, number)
        return self._replace_next(sim)

    def go_on(self, sim: Simulation) -> bool:
        pods = self.pods(sim)
        return self._replace_next(sim) if len(pods.old) + len(pods.new) == self.replicas else self.step(sim)

    def order(self, sim: Simulation, pod: Pod, on_its_node: int) -> tuple[Any, ...]:
        return is_primary(sim, pod), -ordinal(pod)

    def _replace_next(self, sim: Simulation) -> bool:
        if self.strategy.type == "OnDelete":
            return True
        pods, first = self.pods(sim), self.first + self.strategy.rolling_update.partition
        allowed = max(0, self.may_replace(sim, pods))
        due = [pod for pod in pods.first_old(max(1, allowed)) if ordinal(pod) >= first]
        for pod in due[:allowed]:
            sim.pods.delete(pod)
            self._start(sim, ordinal(pod))
        return not due

    @property
    def first(self) -> int:
        return int(self.manifest["spec"].get("ordinals", {}).get("start", 0))

    def may_replace(self, sim: Simulation, pods: Revisions) -> int:
        """How many more pods may be down now."""
        at_once = max(
            1, resolve_count(self.strategy.rolling_update.max_unavailable or 1, self.replicas, round_up=False)
        )
        in_order = self.manifest["spec"].get("podManagementPolicy", "OrderedReady") == "OrderedReady"
        if self.workload.kind == "StatefulSet":
            at_once = within_stateful_set_limit(sim, at_once)
            in_order |= sim.cluster.release.has(_MAX_UNAVAILABLE)  # then broken old pods count, under Parallel too
        return at_once - len(pods.unavailable) - (len(pods.old) - pods.old_available if in_order else 0)

    def _numbers(self, sim: Simulation, pods: dict[int, Pod]) -> Sequence[int]:
        if self.workload.kind == "StatefulSet":
            return range(self.first, self.first + self.replicas)
        # An operator's numbers may have gaps, and it keeps its primary.
        kept = sorted(pods, key=lambda number: (not is_primary(sim, pods[number]), number))[: self.replicas]
        following = max(pods, default=self.first - 1) + 1
        return [*kept, *range(following, following + self.replicas - len(kept))]

    def _start(self, sim: Simulation, number: int) -> None:
        blueprint, name = stateful_blueprint(sim.cluster, self.manifest, self.pod, number, self.copied)
        if leftover := sim.cluster.pods.get(f"{self.workload.namespace}/{name}"):
            if leftover.active:
                what = f"{self.workload} needs the name of a pod that it does not own; it is taken to replace that pod"
                sim.notes.not_modelled(what, [leftover])
            sim.pods.delete(leftover)
        sim.pods.create(blueprint, name)


@dataclass(frozen=True)
class DaemonRollout(Rollout):
    """Node by node. A node that has no pod of the DaemonSet gets one at once."""

    blueprint: Blueprint
    surveyed: Mask | None = field(default=None, compare=False)
    """The nodes that wanted its pod when it last looked at all of them."""

    def order(self, sim: Simulation, pod: Pod, on_its_node: int) -> tuple[Any, ...]:
        return pod.ready, home_of(pod)

    def reconcile(self, sim: Simulation) -> Next | None:
        wanted = _nodes_wanting(sim.cluster, self.blueprint.shape)
        if wanted is self.surveyed:
            return super().reconcile(sim)
        return None if self.step(sim) else Next(replace(self, surveyed=wanted))

    def watches(self, sim: Simulation) -> Collection[Hashable]:
        return self.workload, Node

    def step(self, sim: Simulation) -> bool:
        cluster, pods = sim.cluster, self.pods(sim)
        old, new = ({home_of(pod): pod for pod in side.values()} for side in (pods.old, pods.new))
        wanted = cluster.nodes.names(_nodes_wanting(cluster, self.blueprint.shape))
        for name in sorted(old.keys() - set(wanted)):
            if name not in cluster.nodes or not cluster.nodes[name].is_down:
                sim.pods.delete(old[name])
        for name in (name for name in wanted if name not in old and name not in new):
            sim.pods.create(pinned(cluster, self.blueprint, name))
        return self.go_on(sim)

    def go_on(self, sim: Simulation) -> bool:
        if self.strategy.type == "OnDelete":
            return True
        cluster, rolling, pods = sim.cluster, self.strategy.rolling_update, self.pods(sim)
        wanted = _nodes_wanting(cluster, self.blueprint.shape) & cluster.nodes.present
        total = int(wanted.sum())
        surge = resolve_count(rolling.max_surge or 0, total, round_up=True)
        at_once = surge or max(1, resolve_count(rolling.max_unavailable or 1, total, round_up=True))
        waiting = set(map(home_of, pods.unavailable.values()))
        unwanted = max(0, len(pods.old) + len(pods.new) - total)  # on dead nodes, or beside their successors
        due = pods.first_old(len(pods.old) - pods.old_available + at_once + unwanted)
        due = [pod for pod in due if (row := cluster.nodes.row_of.get(home_of(pod))) is not None and wanted[row]]
        stuck = sum(home_of(pod) in waiting for pod in due) if surge else len(waiting)
        for pod in (pod for pod in due if home_of(pod) not in waiting):
            if any(each.key in pods.new for each in cluster.pods_on(home_of(pod))):
                sim.pods.delete(pod)
            elif stuck < at_once or not pod.ready:
                stuck += 1
                if not (surge and pod.ready):
                    sim.pods.delete(pod)
                sim.pods.create(pinned(cluster, self.blueprint, home_of(pod)))
        return not due


_nodes_wanting = cached_on("Node")(nodes_wanting)
