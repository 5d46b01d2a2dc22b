"""Removing a preemption's victims, unless that would go on for ever."""

from __future__ import annotations

from collections.abc import Sequence

from simulator.cluster import Cluster
from simulator.engine.eviction import Evictor
from simulator.engine.notes import Cause, Notes, Way
from simulator.engine.workloads import Workloads
from simulator.kube.pod import Pod

_AGAINST_PRIORITY, _MOST_TIMES = "preempted against priority", 3


class Preemptor:
    """A plugin may preempt a pod of no lower priority, whose replacement can then preempt in return."""

    def __init__(self, cluster: Cluster, evictor: Evictor, workloads: Workloads, notes: Notes) -> None:
        self._cluster, self._evictor, self._workloads, self._notes = cluster, evictor, workloads, notes

    def __call__(self, pod: Pod, victims: Sequence[Pod]) -> bool:
        """Says whether they are gone."""
        times = {victim: self._times(victim) + (victim.priority >= pod.priority) for victim in victims}
        if rival := next((victim for victim in victims if times[victim] > _MOST_TIMES), None):
            own, other = (self._workloads.of(each).key for each in (pod, rival))
            self._notes.assume(f"Pods of {other} keep being preempted and coming back, so {own} stops preempting them.")
            return False
        for victim in victims:
            gone = self._evictor.remove(victim, Cause.PREEMPTION, Way.DISRUPTED, f"preempted by {pod.key}", pod.key)
            if gone.replacement and times[victim]:
                self._cluster.set((_AGAINST_PRIORITY, gone.replacement.serial), times[victim])
        return True

    def _times(self, pod: Pod) -> int:
        """How often that has happened to the pods that this one replaces."""
        times: int = self._cluster.settings.get((_AGAINST_PRIORITY, pod.serial), 0)
        return times
