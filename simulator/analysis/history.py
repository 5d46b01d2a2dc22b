"""Reads a simulation's log back: what became of each pod, node and workload."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from simulator.cluster import Change
from simulator.cluster.log import Tick, Undo
from simulator.controllers.queues.entries import QueueEvent
from simulator.controllers.workloads.primaries import SwitchedOver
from simulator.controllers.workloads.rollouts import Rolled
from simulator.engine.clock import Awaited, Wait
from simulator.engine.notes import (
    Assumed,
    Autoscaled,
    Blocked,
    Cause,
    Evicted,
    JobFailed,
    Mark,
    NodeAdded,
    NodeMarked,
    NotModelled,
    Rejected,
    Starting,
    Way,
)
from simulator.engine.revisions import REVISION
from simulator.engine.simulation import Simulation
from simulator.kube.node import Node
from simulator.kube.pod import Pod
from simulator.kube.workloads import CronJob, Workload, WorkloadId
from simulator.operations.custom_workloads import Suspended
from simulator.unknowns import Caveat

Caveats = dict[Caveat, dict[str, str]]
"""Each with the pods that it concerns, and each of those with its workload."""


@dataclass(slots=True)
class Readiness:
    """Relative to the count at the start. The lowest is that of the moments at which the cluster waited."""

    now: int = 0
    lowest: int = 0
    lowest_at: int = 0
    """The position in the log at which it fell to that."""
    course: list[tuple[float, int]] = field(default_factory=list)
    """Each time from which it had another count."""


class Doing(StrEnum):
    """Results show the values."""

    BOOTING = "booting"
    EVICTING = "evicting"
    ROLLING = "rolling"
    BLOCKED = "blocked"
    DOWN = "down"


@dataclass(slots=True)
class Activity:
    doing: Doing
    start: float
    end: float


def serves(pod: object) -> bool:
    return isinstance(pod, Pod) and pod.ready and pod.deleted is None and bool(pod.node)


class History:
    def __init__(self, sim: Simulation, start: int = 0) -> None:
        self._sim = sim
        self.bindings: list[Pod] = []
        self.evictions: list[Evicted] = []
        self.blocked: dict[str, Blocked] = {}
        self.added: list[NodeAdded] = []
        self.removed: list[Node] = []
        self.new_nodes: dict[str, Node] = {}
        self.marks: dict[str, str] = {}
        self.rolled: dict[WorkloadId, Rolled] = {}
        self.assumptions: list[str] = []
        self.caveats: Caveats = {}
        self.created: list[Pod] = []
        self.applied: dict[tuple[str, str], Workload | CronJob] = {}
        """Workloads that were created or changed, by kind and key."""
        self.failed_jobs: dict[WorkloadId, JobFailed] = {}
        self.stopped_with_job: list[Pod] = []
        self.rejections: dict[str, None] = {}
        self.autoscaled: list[Autoscaled] = []
        self.switchovers: list[SwitchedOver] = []
        self.queue_events: list[QueueEvent] = []
        self.suspended: dict[WorkloadId, None] = {}
        self.readiness: dict[WorkloadId, Readiness] = {}
        self.unready: dict[str, None] = {}
        """Pods that, at some point, were changed and had a node without being ready."""
        self.seconds = 0.0
        """How long the steps have taken so far."""
        self.activity: dict[str, list[Activity]] = {}
        """By node, or by the workload that rolls."""
        self._moved: set[WorkloadId] = set()
        self._boot: Wait | None = None
        self._fell_at: dict[WorkloadId, int] = {}
        self._landed: dict[int, str] = {}
        self._successors: dict[int, Pod | None] = {}
        for position, entry in enumerate(sim.cluster.log[start:], start):
            if isinstance(entry, Change):
                self._read_change(entry, position)
            elif isinstance(entry, Starting):
                self._read_lows()
            elif isinstance(entry, Tick):
                self._read_counts()
                self.seconds += 0 if entry.is_idle else entry.after - entry.before
            elif not isinstance(entry, Undo):
                self._read_note(entry)
        self._read_counts()

    def landing(self, eviction: Evicted) -> str | None:
        """The node on which the replacement started."""
        return self._landed.get(eviction.replacement.serial) if eviction.replacement else None

    def recovered(self, eviction: Evicted) -> bool:
        """Whether the replacement has a node; or, if that was evicted in turn, its own replacement."""
        pod = eviction.replacement
        while pod and pod.serial in self._successors:
            pod = self._successors[pod.serial]
        return pod is not None and pod.serial in self._landed

    def added_by_group(self, cause: Cause | None = None) -> Counter[str]:
        return Counter(each.group for each in self.added if cause in (None, each.cause))

    def _read_change(self, change: Change, position: int) -> None:
        before: Any = change.before
        after: Any = change.after
        if not isinstance(pod := after or before, Pod):
            self._read_object(before, after)
            return
        if before is None:
            self.created.append(pod)
        had_node = before is not None and before.node
        if pod.node and not had_node:
            self.bindings.append(pod)
            self._landed[pod.serial or -1] = pod.node
        if pod.node and not pod.ready and pod.starting_since is None and after is not None:
            self.unready[pod.key] = None
        if (pod.ready or (had_node and before.ready)) and (step := serves(after) - serves(before)):
            if (workload := self._sim.workloads.of(pod)) not in self.readiness:
                self.readiness[workload] = Readiness()
            self.readiness[workload].now += step
            self._moved.add(workload)
            if workload in self.rolled and self.rolled[workload].revision == pod.annotations.get(REVISION):
                self._extend(workload.key, Doing.ROLLING)
            if step < 0:
                self._fell_at[workload] = position

    def _read_object(self, before: object, after: object) -> None:
        if isinstance(before, Node) and after is None:
            self.removed.append(before)
        elif isinstance(after, Node) and before is None:
            self.new_nodes[after.name] = after
        elif isinstance(after, Workload | CronJob):
            self.applied[after.kind, after.key] = after

    def _read_lows(self) -> None:
        for workload, position in self._fell_at.items():
            if (readiness := self.readiness[workload]).now < readiness.lowest:
                readiness.lowest, readiness.lowest_at = readiness.now, position
        self._fell_at.clear()

    def _read_counts(self) -> None:
        self._read_lows()
        for readiness in map(self.readiness.__getitem__, self._moved):
            if readiness.now != (readiness.course[-1][1] if readiness.course else 0):
                readiness.course.append((self.seconds, readiness.now))
        self._moved.clear()

    def _extend(self, subject: str, doing: Doing, more: float = 0) -> None:
        """What it has been doing lasts until now, and for this much more."""
        done = self.activity.setdefault(subject, [])
        if not (done and done[-1].doing is doing):
            done.append(Activity(doing, self.seconds, self.seconds))
        done[-1].end = max(done[-1].end, self.seconds + more)

    def _read_note(self, note: object) -> None:
        if isinstance(note, Wait):
            self._boot = note if note.what is Awaited.NODE_BOOT else self._boot
        elif isinstance(note, Evicted):
            if note.cause is not Cause.OUTAGE:
                stopping = self._sim.clock.shutdown(note.pod, 0).end if note.way is not Way.FORCED else 0
                self._extend(note.pod.node, Doing.EVICTING, stopping)
            self.evictions.append(note)
            self._successors[note.pod.serial] = note.replacement
            if note.cause in (Cause.DRAIN, Cause.UPGRADE):
                self.blocked.pop(note.pod.key, None)
        elif isinstance(note, Blocked):
            self.blocked[note.pod.key] = note
        elif isinstance(note, NodeAdded):
            self.added.append(note)
            boot = self._boot.end - self._boot.start if self._boot else 0
            self.activity[note.name] = [Activity(Doing.BOOTING, max(0, self.seconds - boot), self.seconds)]
        elif isinstance(note, NodeMarked):
            self.marks[note.name] = note.mark.value
            if note.mark is not Mark.DRAINED:
                self._extend(note.name, Doing.DOWN if note.mark is Mark.FAILED else Doing.BLOCKED, math.inf)
        elif isinstance(note, Rolled):
            self.rolled[note.workload] = note
            self._extend(note.workload.key, Doing.ROLLING)
        elif isinstance(note, Assumed):
            self.assumptions.append(note.text)
        elif isinstance(note, NotModelled):
            self.caveats.setdefault(note.what, {}).update(note.pods)
        elif isinstance(note, JobFailed):
            self.failed_jobs.setdefault(note.workload, note)
            self.stopped_with_job += note.stopped
            self._successors |= {pod.serial: None for pod in note.stopped}
        elif isinstance(note, Rejected):
            self.rejections[str(note.reason)] = None
        elif isinstance(note, Autoscaled):
            self.autoscaled.append(note)
        elif isinstance(note, SwitchedOver):
            self.switchovers.append(note)
        elif isinstance(note, QueueEvent):
            self.queue_events.append(note)
        elif isinstance(note, Suspended):
            self.suspended[note.resource] = None
