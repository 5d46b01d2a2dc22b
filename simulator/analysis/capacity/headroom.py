"""How many more replicas fit, and what stops the next one. Nothing is preempted to make room."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from simulator.analysis.capacity.bottleneck import Bottleneck, bottleneck_at_quota, bottleneck_of
from simulator.analysis.capacity.replicas import Replicas
from simulator.cluster import Mask
from simulator.cluster.columns import levelled
from simulator.controllers.queues.kueue import kueue_of
from simulator.controllers.workloads.daemons import nodes_wanting
from simulator.engine.quota import tightest_quota
from simulator.engine.simulation import Simulation
from simulator.kube.pod import Pod
from simulator.kube.workloads import WorkloadId
from simulator.limits import limits
from simulator.progress import pulse
from simulator.scheduler.framework.arithmetic import requirements_of, saturate
from simulator.scheduler.framework.attempt import Attempt
from simulator.scheduler.framework.plugin import Coupling

COUNTED_ENOUGH = Bottleneck("the counting limit", "Counting stopped here; more may fit.")


class Places(Protocol):
    """The `Placer`, or one that also adds nodes."""

    def place(self, pod: Pod, among: Mask | None = None) -> Attempt: ...


@dataclass(slots=True)
class Headroom:
    nodes: dict[str, int]
    """Replicas by node, leaving out nodes that take none."""
    bottleneck: Bottleneck
    sample: Pod
    closed_form: bool = False

    @property
    def replicas(self) -> int:
        return sum(self.nodes.values())


@dataclass(slots=True)
class SetHeadroom:
    sets: int = 0
    bottleneck: Bottleneck = COUNTED_ENOUGH
    stopped_at: WorkloadId | None = None
    pods: list[Pod] = field(default_factory=list)


def count_replicas(sim: Simulation, replicas: Replicas, most: int | None = None, within_quota: bool = True) -> Headroom:
    """Leaves the simulation as it was. `most` bounds the work of placing one by one; the closed form needs none."""
    with sim.cluster.fork():
        pod = replicas.create(0)
        if found := _closed_form(sim, pod, replicas.workload.kind, within_quota):
            return found
    with sim.cluster.fork():
        return fill(sim, replicas, most)


def count_whole_replicas(sim: Simulation, parts: Sequence[Replicas], most: int | None) -> Headroom:
    """Each is listed under the node of its first pod."""
    with sim.cluster.fork():
        sample = parts[0].create(0)
    with sim.cluster.fork():
        room = fill_with_sets(sim, parts, most)
    firsts = [pod for pod in room.pods if sim.workloads.of(pod) == parts[0].workload]
    return Headroom(by_node(firsts[:: parts[0].wanted]), room.bottleneck, sample)


def fill(sim: Simulation, replicas: Replicas, most: int | None = None, placer: Places | None = None) -> Headroom:
    """Place replicas one by one until one fails, and leave them there."""
    cluster, placed, bottleneck = sim.cluster, list[Pod](), COUNTED_ENOUGH
    with cluster.fork():
        sample = replicas.create(0)
    open_nodes = nodes_wanting(cluster, sample.shape).copy() if replicas.workload.kind == "DaemonSet" else None
    with sim.placer.together() as batch:
        for number in range(countable(sim, most)):
            if open_nodes is not None and placed and not open_nodes.any():
                bottleneck = Bottleneck("one pod a node", "Every node that the DaemonSet selects has room for its pod.")
                break
            outcome = _add(sim, replicas, number, placer or sim.placer, open_nodes)
            if isinstance(outcome, Bottleneck):
                bottleneck = outcome
                break
            placed.append(outcome)
            if open_nodes is not None:
                open_nodes[cluster.nodes.row_of[outcome.node]] = False
        if refused := batch.commit():
            return Headroom({}, Bottleneck("its gang", refused[1]), sample)
    return Headroom(by_node(placed), bottleneck, sample)


def fill_with_sets(
    sim: Simulation, members: Sequence[Replicas], most: int | None = None, placer: Places | None = None
) -> SetHeadroom:
    """Place whole sets until one is incomplete, and leave the whole ones there. `most` counts pods."""
    found, members = SetHeadroom(), hardest_first(sim, members)
    for _ in range(max(1, countable(sim, most) // sum(member.wanted for member in members))):
        with sim.placer.together() as batch:
            placed = _add_set(sim, members, found, placer or sim.placer)
            if not placed:
                break
            if refused := batch.commit():
                found.bottleneck = Bottleneck("its gang", refused[1])
                break
        found.sets += 1
        found.pods += placed
    return found


def hardest_first(sim: Simulation, members: Sequence[Replicas]) -> list[Replicas]:
    """Those that need the largest share of a node, so that small pods do not break up their room."""

    def share(member: Replicas) -> float:
        with sim.cluster.fork():
            needs = requirements_of(sim.scheduler, member.create(0), sim.cluster).needs
        sizes = {name: max(1, int(sim.cluster.nodes.allocatable(name).max(initial=1))) for name in needs}
        return max((amount / sizes[name] for name, amount in needs.items()), default=0)

    return sorted(members, key=lambda member: (-share(member), member.workload))


def countable(sim: Simulation, most: int | None) -> int:
    room = max(0, limits().max_pods - len(sim.cluster.pods))
    return room if most is None else min(most, room)


def by_node(pods: Sequence[Pod]) -> dict[str, int]:
    return dict(sorted(Counter(pod.node for pod in pods).items()))


def _add_set(sim: Simulation, members: list[Replicas], found: SetHeadroom, placer: Places) -> list[Pod]:
    """A member that fails is tried again after the others, since it may have an affinity for one of them."""
    placed: list[Pod] = []
    waiting = {member: list(range(found.sets * member.wanted, (found.sets + 1) * member.wanted)) for member in members}
    while waiting:
        before, stops = len(placed), []
        for member, numbers in waiting.items():
            while numbers:
                outcome = _add(sim, member, numbers[0], placer)
                if isinstance(outcome, Bottleneck):
                    stops.append((outcome, member.workload))
                    break
                placed.append(outcome)
                numbers.pop(0)
        if len(placed) == before:
            found.bottleneck, found.stopped_at = stops[0]
            return []
        waiting = {member: numbers for member, numbers in waiting.items() if numbers}
    return placed


def _add(
    sim: Simulation, replicas: Replicas, number: int, placer: Places, among: Mask | None = None
) -> Pod | Bottleneck:
    pulse()
    with sim.cluster.fork() as fork:
        attempt = placer.place(replicas.create(number), among)
        if attempt.bound:
            fork.commit()
        return attempt.bound or bottleneck_of(attempt)


def _closed_form(sim: Simulation, pod: Pod, kind: str, within_quota: bool) -> Headroom | None:
    nodes, coupling = sim.cluster.nodes, requirements_of(sim.scheduler, pod, sim.cluster).coupling
    # A StatefulSet's replicas differ in their labels, so a rule about one may not hold for the next.
    if (
        kind == "DaemonSet"
        or (coupling and kind == "StatefulSet")
        or ((kueue := kueue_of(sim)) and kueue.members.of(pod))
        or not (full := saturate(sim.scheduler, pod, sim.cluster))
    ):
        return None
    counts, bottleneck = full[0], bottleneck_of(full[1])
    sim.pods.delete(pod)  # a pending pod counts against the quota
    tightest = tightest_quota(sim.cluster, pod.shape)
    if within_quota and tightest and (room := int(counts.sum())) and tightest.room <= room:
        if coupling is Coupling.ZONE_SPREAD:
            return None
        counts, bottleneck = levelled(counts, tightest.room, nodes.rank), bottleneck_at_quota(tightest, room)
    rows = np.flatnonzero(counts)
    rows = rows[nodes.rank[rows].argsort()]
    named = dict(zip(nodes.names_at(rows.tolist()), counts[rows].tolist(), strict=True))
    return Headroom(named, bottleneck, pod, True)
