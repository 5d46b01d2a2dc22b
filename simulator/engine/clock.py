"""When pods are ready and gone. A deleted pod leaves the cluster at once, so that no placement depends on a guess of
how long it takes. Whatever needs its room, its name or its volumes starts only when it would be gone."""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Iterable
from enum import StrEnum
from itertools import count
from operator import attrgetter

from simulator.cluster.log import Note
from simulator.cluster.state import Cluster
from simulator.engine.times import Seconds
from simulator.engine.timings import Timing, Timings
from simulator.engine.workloads import Workloads
from simulator.grouping import grouped
from simulator.kube.pod import Pod
from simulator.kube.shape import Shape
from simulator.kube.workloads import WorkloadId

_STOPPING_ON, _HELD = "stopping on", "start held"


class Awaited(StrEnum):
    """What time is spent on. Results show the values."""

    BUDGET = "budget"
    MIN_READY = "minReadySeconds"
    NODE_BOOT = "nodeBoot"
    NODE_CONTROLLER = "nodeController"
    POD_SHUTDOWN = "podShutdown"
    POD_START = "podStart"
    PROGRESS_DEADLINE = "progressDeadline"
    PROVIDER = "provider"
    SCALE_DOWN_DELAY = "scaleDownDelay"
    SCALE_UP_DELAY = "scaleUpDelay"
    SCHEDULE = "schedule"
    TOLERATION = "toleration"
    VOLUME_DETACH = "volumeDetach"


class Wait(Note, frozen=True):
    """Those that follow one another up to the end of a step explain its duration."""

    what: Awaited
    subject: str
    start: float
    end: float
    timing: Timing
    """Of this wait, or of what it is made of. Its range is the wait's, in proportion."""
    at_once: int = 0
    """For a budget: how many pods it lets go together."""


class Clock:
    """While it is off, nothing takes time, and events only follow one another."""

    def __init__(self, cluster: Cluster, workloads: Workloads, timings: Timings) -> None:
        self._cluster, self._workloads, self.timings, self.is_on = cluster, workloads, timings, False
        self._due: list[tuple[float, int, list[Pod], tuple[Wait, ...]]] = []
        self._order = count()

    def beginning(self, what: Awaited, subject: str, timing: Timing, start: float | None = None) -> Wait:
        """From now, unless it has another start."""
        start = self._cluster.elapsed if start is None else start
        return Wait(what, subject, start, start + (timing.likely if self.is_on else 0), timing)

    def timer(self, given: Seconds, default: float) -> Timing:
        return Timing.given(given) or Timing.exactly(default)

    def boot(self, groups: Iterable[str]) -> Wait:
        """Of nodes that are asked for now. There must be one."""
        slowest = max(sorted(set(groups)), key=self.timings.boot_of)
        return self.beginning(Awaited.NODE_BOOT, slowest, self.timings.boot_of(slowest))

    def shutdown(self, pod: Pod, start: float | None = None) -> Wait:
        workload = self._workloads.of(pod)
        return self.beginning(Awaited.POD_SHUTDOWN, workload.key, self.timings.shutdown_of(pod, workload), start)

    def stop(self, pod: Pod) -> None:
        """For a pod that is being deleted."""
        cluster = self._cluster
        if self.is_on and pod.node and not pod.finished and (wait := self.shutdown(pod)).end > cluster.elapsed:
            cluster.set((_STOPPING_ON, pod.node), (*self._stopping_on(pod.node, cluster.elapsed), (wait, pod.shape)))
            if self._workloads.is_stateful(self._workloads.of(pod)):
                self.hold(pod.key, wait)

    def hold(self, subject: str | WorkloadId, *waits: Wait) -> None:
        """The pod of this key, or any of this workload, does not begin to start before the last of these is over."""
        if self.is_on:
            self._cluster.set((_HELD, subject), waits)

    def last_to_stop(self, nodes: Iterable[str]) -> Wait | None:
        stopping = (wait for node in nodes for wait, _ in self._stopping_on(node, self._cluster.elapsed))
        return max(stopping, key=attrgetter("end"), default=None)

    def take_due(self) -> tuple[dict[Pod, tuple[Wait, ...]], float | None]:
        """The starting pods whose time has come, each with what it waited for, and the time of the next."""
        cluster, due = self._cluster, dict[Pod, tuple[Wait, ...]]()
        for pods in grouped(cluster.take_newly_starting(), self._likeness).values():
            waits = self.start(pods[0])
            heapq.heappush(self._due, (waits[-1].end, next(self._order), pods, waits))
        while self._due:
            end, _, pods, waits = self._due[0]
            while pods and cluster.starting.get(pods[-1].key) is not pods[-1]:  # deleted, or taken back by a fork
                pods.pop()
            if pods and end > cluster.elapsed:
                return due, end
            due |= {pod: waits for pod in pods if cluster.starting.get(pod.key) is pod}
            heapq.heappop(self._due)
        return due, None

    def _likeness(self, pod: Pod) -> Hashable:
        """The same for starting pods that wait alike."""
        settings = self._cluster.settings
        if (_STOPPING_ON, pod.node) in settings or (_HELD, pod.key) in settings:
            return pod
        return self._workloads.of(pod), pod.starting_since, pod.ready

    def start(self, pod: Pod) -> tuple[Wait, ...]:
        """What a starting pod waits for, in order."""
        workload, since, settings = self._workloads.of(pod), pod.starting_since or 0, self._cluster.settings
        if pod.ready:
            return (self.beginning(Awaited.MIN_READY, workload.key, self.timings.min_ready_of(workload), since),)
        before: tuple[Wait, ...] = ()
        for held in (settings.get((_HELD, pod.key)), settings.get((_HELD, workload)), self._for_room(pod, since)):
            if held and held[-1].end > since:
                before, since = held, held[-1].end
        return *before, self.beginning(Awaited.POD_START, workload.key, self.timings.start_of(workload), since)

    def _stopping_on(self, node: str, after: float) -> list[tuple[Wait, Shape]]:
        return [each for each in self._cluster.settings.get((_STOPPING_ON, node), ()) if each[0].end > after]

    def _for_room(self, pod: Pod, since: float) -> tuple[Wait, ...]:
        """The last of the pods that must be gone from its node before it fits there."""
        if not (stopping := self._stopping_on(pod.node, since)):
            return ()
        nodes, shape, own = self._cluster.nodes, pod.shape, self._workloads.of(pod).key
        row = nodes.row_of[pod.node]
        free = {name: nodes.allocatable(name).item(row) - nodes.requested(name).item(row) for name in shape.held}
        is_alone = pod.is_daemon or shape.host_ports or any(rule.kind == "anti-affinity" for rule in shape.rules)
        for wait, other in sorted(stopping, key=lambda each: -each[0].end):
            free = {name: left - other.held.get(name, 0) for name, left in free.items()}
            if (is_alone and wait.subject == own) or any(left < 0 < shape.held[name] for name, left in free.items()):
                return (wait,)
        return ()
