"""The scheduling queue: pending pods in order, gangs together, and preemption for those that fit nowhere."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from msgspec.structs import replace

from simulator.cluster import Change
from simulator.kube.pod import Pod
from simulator.kube.shape import Shape
from simulator.progress import pulse
from simulator.scheduler.framework.attempt import Attempt
from simulator.scheduler.framework.outcomes import Preemption
from simulator.scheduler.framework.parking import Parking
from simulator.scheduler.framework.placer import Placer
from simulator.scheduler.framework.profile import ShapePlugins
from simulator.scheduler.framework.streak import Streak


class Queue:
    def __init__(self, placer: Placer, preempt: Callable[[Pod, Sequence[Pod]], bool]) -> None:
        """`preempt(pod, victims)` removes the victims, or says that it will not."""
        self._placer, self._scheduler, self._cluster, self._preempt = placer, placer.scheduler, placer.cluster, preempt
        self.watch: Callable[[Attempt], None] | None = None
        """Shown each cycle's attempt before it is acted on. The replicas in a streak have none."""
        self.turned_away: dict[str, str] = {}
        """Why `reserve` or `permit` last refused each pod although a node fitted it."""
        self._preempted_in_vain: set[str] = set()
        """These do not preempt again until all has come to rest, since that could go on for ever."""
        self._failed: dict[Shape, tuple[int, int]] = {}
        self._parking, self._idle_at = Parking(self._cluster), -1
        self._last_placed: Attempt | None = None
        self._without_streak: set[Shape] = set()

    def run(self) -> None:
        """Gives each pending pod one turn, and the replacements of victims too."""
        cluster, scheduler, first = self._cluster, self._scheduler, len(self._cluster.log)
        if self._idle_at == cluster.revision:
            return
        queue, gangs_tried = self._awake(), set[Hashable]()
        reached, self._without_streak = queue[0] if queue else (), set()
        while queue:
            key, start, self._last_placed = heapq.heappop(queue), len(cluster.log), None
            reached, pod = max(reached, key), cluster.pods.get(key[-1])
            if pod and not pod.node:
                for replacement in self._take_turn(pod, gangs_tried):
                    heapq.heappush(queue, scheduler.queue_key(replacement, cluster))
                for shape in self._parking.take_woken():  # those further back still have their turn to come
                    keys = (scheduler.queue_key(each, cluster) for each in cluster.schedulable.get(shape, {}).values())
                    for later in (each for each in keys if each > reached):
                        heapq.heappush(queue, later)
            if self._last_placed and sum(isinstance(each, Change) for each in cluster.log[start:]) == 1:
                reached = max(reached, self._place_replicas(self._last_placed, queue))
        if len(cluster.log) == first:
            self._idle_at = cluster.revision
            if not cluster.starting:
                self._preempted_in_vain.clear()

    def _place_replicas(self, first: Attempt, queue: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        """Those that come next in the queue, for as long as a streak finds their nodes. Returns the last one's key."""
        shape, key = first.pod.shape, tuple[Any, ...]()
        replicas = self._cluster.schedulable.get(shape, {})
        if not (queue and queue[0][-1] in replicas) or shape in self._without_streak:
            return key
        if (streak := Streak.after(self._placer, first)) is None:
            self._without_streak.add(shape)
        while streak and queue and (pod := replicas.get(queue[0][-1])) and streak.place(pod):
            key = heapq.heappop(queue)
            pulse()
        return key

    def _awake(self) -> list[tuple[Any, ...]]:
        cluster = self._cluster
        if not cluster.schedulable:
            return []
        self._parking.take_woken()
        pods = {key: pod for key, pod in cluster.nominated.items() if not pod.refusal}
        for shape in cluster.schedulable.keys() - self._parking.asleep.keys():
            pods |= cluster.schedulable[shape]
        return sorted(self._scheduler.queue_key(pod, cluster) for pod in pods.values())

    def schedule(self, pod: Pod) -> Pod | None:
        """One pod's turn, with the pending members of its gang. Victims' replacements are left pending."""
        cluster, scheduler = self._cluster, self._scheduler
        plugins = scheduler.plugins_for(pod)
        if not (plugins and plugins.permit):
            return self._place_or_preempt(pod)
        members = [pod]
        if (gang := scheduler.gang_of(pod, cluster)) is not None:
            members = [
                each for each in cluster.pending() if not each.refusal and scheduler.gang_of(each, cluster) == gang
            ]
            members.sort(key=lambda member: scheduler.queue_key(member, cluster))
        with self._placer.together() as batch:
            placed = {bound.key: bound for each in members if (bound := self._place_or_preempt(each))}
            if placed and (refused := batch.commit()):
                self.turned_away |= dict.fromkeys((each.key for each in members), refused[1])
                return None
        return placed.get(pod.key)

    def _take_turn(self, pod: Pod, gangs_tried: set[Hashable]) -> list[Pod]:
        """Returns the pods that were made in place of its victims."""
        cluster, plugins = self._cluster, self._scheduler.plugins_for(pod)
        moment = cluster.easings, cluster.arrivals if plugins and plugins.gains_from_arrivals else 0
        if self._failed.get(pod.shape) == moment and not pod.nominated:
            return []
        if self._scheduler.has_permit and (gang := self._scheduler.gang_of(pod, cluster)) is not None:
            if gang in gangs_tried:
                return []
            gangs_tried.add(gang)
        pulse()
        start = len(cluster.log)
        if (placed := self.schedule(pod)) and len(cluster.log) == start + 1:
            return []
        changes = [entry for entry in cluster.log[start:] if isinstance(entry, Change)]
        if not placed and any(isinstance(each.before, Pod) and each.after is None for each in changes):
            self._preempted_in_vain.add(pod.key)
        if not (placed or pod.nominated or pod.key in self._preempted_in_vain) and plugins and plugins.alike_by_shape:
            self._failed[pod.shape] = moment
        return [e.after for e in changes if e.before is None and isinstance(e.after, Pod) and not e.after.refusal]

    def _place_or_preempt(self, pod: Pod) -> Pod | None:
        cluster, scheduler = self._cluster, self._scheduler
        attempt = scheduler.attempt(pod, cluster)
        if self.watch:
            self.watch(attempt)
        if not (attempt.node or attempt.refusal or pod.key in self._preempted_in_vain):
            outcome = scheduler.preempt(attempt)
            if isinstance(outcome, Preemption):
                if self._preempt(pod, outcome.victims):
                    self._withdraw_nominations(outcome.node, below=pod.priority)
                    attempt = scheduler.attempt(replace(pod, nominated=outcome.node), cluster)
            elif pod.nominated and not outcome.keeps_nomination:
                cluster.put_pod(replace(pod, nominated=""))
            elif (plugins := scheduler.plugins_for(pod)) and _may_sleep(plugins):
                self._parking.offer(attempt, plugins)
        if self._placer.bind(attempt):
            self._last_placed = attempt
        if attempt.turned_away:
            self.turned_away[pod.key] = attempt.turned_away
        return attempt.bound

    def _withdraw_nominations(self, node: str, below: int) -> None:
        for key in sorted(self._cluster.nominated):
            other = self._cluster.pods[key]
            if other.nominated == node and other.priority < below:
                self._cluster.put_pod(replace(other, nominated=""))


def _may_sleep(plugins: ShapePlugins) -> bool:
    """Only where its verdict stands for all pods of its shape, and nothing but the nodes bears on it."""
    return plugins.alike_by_shape and not (plugins.permit or plugins.remote or plugins.extenders)
