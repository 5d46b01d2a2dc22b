"""`kubectl drain`, carried through to where each evicted pod's replacement lands."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from simulator.cluster.budgets import budget_state, budgets_covering
from simulator.controllers.kubelet import BECOMES_READY
from simulator.controllers.nodes.editing import change_node, set_cordon
from simulator.engine.admission import TERMINATING_ON, keeps_terminating_pods
from simulator.engine.clock import Awaited, Wait
from simulator.engine.loop import Controller, Next, Phase
from simulator.engine.notes import Blocked, Cause, Mark, NodeMarked, Way
from simulator.engine.simulation import Simulation
from simulator.kube.pod import Pod
from simulator.kube.selectors import EVERYTHING, Selector
from simulator.operations.drain_reasons import (
    HasEmptyDir,
    HasNoController,
    ManagedByDaemonSet,
    NodeRefused,
    OutOfTime,
    StuckTerminating,
)
from simulator.operations.idle_drains import idle_drains
from simulator.reasons import Reason

_RETRY = 5
"""kubectl's seconds between tries."""


@dataclass(frozen=True, slots=True)
class DrainOptions:
    ignore_daemon_sets: bool = True
    delete_empty_dir_data: bool = True
    force: bool = True
    disable_eviction: bool = False
    pod_selector: Selector = EVERYTHING
    side_by_side: bool = False
    """A kubectl for each node, as in an upgrade's wave. Otherwise one kubectl takes the nodes in turn."""
    deadline: float = math.inf
    """On the simulation's clock: when it stops trying."""


class NodeDrain(msgspec.Struct, frozen=True):
    name: str
    remaining: Sequence[Pod] = ()
    evicted: int = 0
    blocked: Sequence[Blocked] = ()
    began: float | None = None
    retry_at: float | None = None
    """Set once a budget has room again, which kubectl learns at its next try."""
    held: Wait | None = None
    """The latest wait for a budget."""
    shutdown: Wait | None = None
    """Of the evicted pod that is gone last."""

    @property
    def ends_at(self) -> float:
        return max(self.began or 0, self.shutdown.end if self.shutdown else 0, self.held.end if self.held else 0)

    def due_after(self, now: float) -> list[float]:
        return [at for at in (self.retry_at, self.ends_at) if at and at > now]


@dataclass(frozen=True)
class Drain(Controller):
    """Stays with a node for as long as its budgets recover, and comes back to it after the others."""

    phase = Phase.OPERATE

    options: DrainOptions
    cause: Cause
    waiting: tuple[NodeDrain, ...]
    emptied: tuple[NodeDrain, ...] = ()

    def reconcile(self, sim: Simulation) -> Next:
        waiting, emptied, start = deque(self.waiting), list(self.emptied), len(sim.cluster.log)
        wake_ups, has_changed = list[float](), False
        for _ in self.waiting:
            node = self._turn(sim, before := waiting.popleft())
            has_changed |= node is not before
            due = node.due_after(sim.cluster.elapsed)
            stays = len(sim.cluster.log) > start or bool(due) or (bool(node.remaining) and sim.loop.is_busy)
            wake_ups += due + self._deadline_of(sim, [node])
            if node.remaining or node.blocked or due:
                waiting.insert(0 if stays else len(waiting), node)
            else:
                emptied.append(_emptied(sim, node))
            if stays:
                break
        if has_changed or len(waiting) != len(self.waiting):
            return Next(Drain(self.options, self.cause, tuple(waiting), tuple(emptied)))
        return Next(self, min(wake_ups, default=None))

    def _deadline_of(self, sim: Simulation, nodes: Iterable[NodeDrain]) -> list[float]:
        """It is waited for only while a budget may yet recover."""
        is_ahead = sim.loop.is_busy and sim.cluster.elapsed < self.options.deadline < math.inf
        return [self.options.deadline] if is_ahead and any(node.remaining for node in nodes) else []

    def _turn(self, sim: Simulation, node: NodeDrain) -> NodeDrain:
        now = sim.cluster.elapsed
        if node.began is None:
            return self._evict_from(sim, replace(node, began=now))
        if node.retry_at is not None:
            return self._evict_from(sim, node) if now >= node.retry_at else node
        if all(pod and sim.evictor.refusal(pod) for pod in map(sim.cluster.current, node.remaining)):
            return node
        if not (sim.clock.is_on and (every := sim.clock.timer(sim.clock.timings.times.eviction_retry, _RETRY).likely)):
            return self._evict_from(sim, node)
        retry_at = node.began + every * (1 + (now - node.began) // every)
        return replace(node, retry_at=retry_at) if retry_at < self.options.deadline else node

    def _evict_from(self, sim: Simulation, node: NodeDrain) -> NodeDrain:
        way = Way.DELETED if self.options.disable_eviction else Way.EVICTED
        evicted, refused = sim.evictor.evict_all(node.remaining, self.cause, way)
        held = _wait_for_budget(sim, evicted[-1].pod, node.began or 0) if evicted else None
        if held:
            sim.cluster.note(held)
        return replace(
            node, remaining=refused, evicted=node.evicted + sum(each.pod.active for each in evicted), retry_at=None,
            held=held or node.held, shutdown=sim.clock.last_to_stop([node.name]) or node.shutdown,
        )  # fmt: skip


@dataclass(frozen=True)
class _Wave(Drain):
    """A kubectl for each node."""

    def reconcile(self, sim: Simulation) -> Next:
        idle, changed, emptied = idle_drains(sim.cluster), dict[str, NodeDrain | None](), list[NodeDrain]()
        for before in (each for each in self.waiting if idle.take_turn(each.name)):
            node = self._turn(sim, before)
            if not ((due := node.due_after(sim.cluster.elapsed)) or node.remaining or node.blocked):
                changed[node.name] = None
                emptied.append(_emptied(sim, node))
            elif node is before:
                idle.add(node.name, node.remaining, due)
            else:
                changed[node.name] = node
            if node is not before and len(self.waiting) > 1:
                sim.queue.run()  # the scheduler is quicker than the next kubectl, and the kubelet is not
        if changed:
            waiting = tuple(filter(None, [changed.get(each.name, each) for each in self.waiting]))
            return Next(_Wave(self.options, self.cause, waiting, (*self.emptied, *emptied)))
        return Next(self, min(idle.first_due() + self._deadline_of(sim, self.waiting), default=None))


def _emptied(sim: Simulation, node: NodeDrain) -> NodeDrain:
    if node.shutdown and node.shutdown.end > node.shutdown.start:
        sim.cluster.note(node.shutdown)
    return node


def _wait_for_budget(sim: Simulation, pod: Pod, since: float) -> Wait | None:
    """Of a pod that has just been let go. A budget recovers as fast as its pods start."""
    if sim.cluster.elapsed <= since or not (budgets := budgets_covering(sim.cluster, pod.shape)):
        return None
    state, timing = budget_state(sim.cluster, budgets[0]), sim.clock.timings.start_of(sim.workloads.of(pod))
    return Wait(
        Awaited.BUDGET, budgets[0].key, since, sim.cluster.elapsed, timing, max(1, state.expected - state.desired)
    )


def drain(sim: Simulation, names: Sequence[str], options: DrainOptions, cause: Cause = Cause.DRAIN) -> list[NodeDrain]:
    """Returns the nodes in the order in which they were emptied, and last those that could not be.

    Replacements may still be starting, unless a node is stuck.
    """
    for name in names:
        change_node(sim, name, set_cordon)
    sim.notes.assume(BECOMES_READY)
    surveyed = tuple(_survey(sim, name, options) for name in names)
    kubectl = Drain(options, cause, surveyed)
    if options.side_by_side:
        idle_drains(sim.cluster).clear()  # what an earlier wave found does not hold for this one
        kubectl = _Wave(options, cause, surveyed)
    ended = sim.loop.run(kubectl, until=lambda each: not each.waiting or sim.cluster.elapsed >= options.deadline)
    stuck = {node.name: node for node in ended.waiting}
    nodes = [_concluded(sim, node, options) for node in (*ended.emptied, *(stuck[n] for n in names if n in stuck))]
    for node in nodes:
        sim.cluster.note(NodeMarked(node.name, Mark.BLOCKED if node.blocked else Mark.DRAINED))
        for blocked in node.blocked:
            sim.cluster.note(blocked)
    return sorted(nodes, key=lambda node: bool(node.blocked))


def obstacles(blocked: Sequence[Blocked]) -> dict[str, list[str]]:
    """Each thing that holds a drain up, in a few words, with the nodes that it holds."""
    found: dict[str, dict[str, None]] = {}
    for each in blocked:
        found.setdefault(each.obstacle.summary, {})[each.pod.node] = None
    return {obstacle: list(nodes) for obstacle, nodes in found.items()}


def _survey(sim: Simulation, name: str, options: DrainOptions) -> NodeDrain:
    selected = [pod for pod in sim.cluster.pods_on(name, finished=True) if options.pod_selector.matches(pod.labels)]
    pods = [pod for pod in selected if not _is_skipped(pod, options)]
    objections = {pod: objection for pod in pods if (objection := _objection(pod, options))}
    if not objections:
        return NodeDrain(name, pods)
    refused = NodeRefused(*next(iter(objections.items())))
    ordered = [*objections, *(pod for pod in pods if pod not in objections and pod.active)]
    return NodeDrain(name, blocked=[Blocked(pod, objections.get(pod, refused), refused) for pod in ordered])


def _is_skipped(pod: Pod, options: DrainOptions) -> bool:
    return pod.is_mirror or (pod.is_daemon and options.ignore_daemon_sets and not pod.finished)


def _objection(pod: Pod, options: DrainOptions) -> Reason | None:
    """What makes kubectl give up on a node before it evicts anything."""
    if pod.finished:
        return None
    if pod.is_daemon:
        return ManagedByDaemonSet()
    if not options.delete_empty_dir_data and any(volume.empty_dir for volume in pod.spec.volumes):
        return HasEmptyDir()
    return HasNoController() if not options.force and pod.owner is None else None


def _concluded(sim: Simulation, node: NodeDrain, options: DrainOptions) -> NodeDrain:
    """kubectl waits until each pod that it evicted is gone, and only a kubelet can say so."""
    left = filter(None, map(sim.cluster.current, node.remaining))
    reasons = {pod: sim.evictor.refusal(pod) or OutOfTime() for pod in left}
    if keeps_terminating_pods(sim.cluster, node.name):
        stuck = sim.cluster.settings.get((TERMINATING_ON, node.name), ())
        reasons |= {pod: StuckTerminating(node.name) for pod in stuck if options.pod_selector.matches(pod.labels)}
    return replace(node, blocked=[*node.blocked, *(Blocked(pod, why, why) for pod, why in reasons.items())])
