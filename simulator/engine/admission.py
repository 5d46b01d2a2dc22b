"""Creating and deleting pods, and why a replica that its controller wants may not exist yet."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter

from msgspec.structs import replace

from simulator.cluster import Cluster
from simulator.engine.blueprints import Blueprint, copy_of
from simulator.engine.claims import create_ephemeral_claims, delete_ephemeral_claims, stand_in_for_missing_volumes
from simulator.engine.clock import Clock
from simulator.engine.notes import Notes
from simulator.engine.quota import quota_refusal
from simulator.engine.turns import AwaitsItsTurn, Turns
from simulator.engine.workloads import Workloads
from simulator.errors import InputError
from simulator.kube.meta import OwnerRef
from simulator.kube.pod import Pod
from simulator.kube.workloads import WorkloadId
from simulator.limits import limits
from simulator.reasons import Reason

AWAITS_NODE = "awaits removal of"
"""With a pod's key, a setting: the unreachable node on which the pod that it replaces is stuck terminating."""
TERMINATING_ON = "terminating on"
"""With a node's name, a setting: the pods that the run deleted there, and that no kubelet has confirmed gone."""
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
_by_serial = attrgetter("serial")


def keeps_terminating_pods(cluster: Cluster, name: str) -> bool:
    """Whether a pod that is deleted on this node stays, because neither a kubelet nor the pod collector removes it."""
    if name not in cluster.nodes or not (node := cluster.nodes[name]).is_unreachable:
        return False
    return all(taint.key != OUT_OF_SERVICE for taint in node.spec.taints)


class AwaitsPredecessor(Reason, frozen=True):
    owner: OwnerRef
    node: str

    def __str__(self) -> str:
        rule = "its Job waits for it to fail" if self.owner.kind == "Job" else f"a {self.owner.kind} never runs two"
        return (
            f"its predecessor is stuck terminating on unreachable node {self.node}, and {rule}; "
            "delete the node, or taint it out-of-service"
        )


class Queued(Reason, frozen=True):
    workload: WorkloadId
    why: Reason | None = None
    """Only of a pod that is tried out. What a real one waits for changes all the time, so Kueue is asked."""

    def __str__(self) -> str:
        return str(self.why or f"Kueue has not admitted {self.workload.key}")


class Pods:
    def __init__(self, cluster: Cluster, workloads: Workloads, notes: Notes, clock: Clock) -> None:
        self._cluster, self._workloads, self._notes, self._most = cluster, workloads, notes, limits().max_pods
        self._clock = clock
        self.gate: Callable[[Pod, bool, bool], Pod] | None = None
        """Has the last word on each pod, given `in_turn` and `stands_in`. It may change it, or hold it as `Queued`."""

    @cached_property
    def _turns(self) -> Turns:
        return Turns(self._cluster)

    def ensure_room(self, count: int) -> None:
        if len(self._cluster.pods) + count > self._most:
            fix = "Ask for fewer replicas, or raise WHATIF_MAX_PODS."
            raise InputError(f"the cluster would hold more than {self._most:,} pods", fix=fix)

    def create(self, blueprint: Blueprint, name: str = "", in_turn: bool = True, stands_in: bool = False) -> Pod:
        """Adds a pending pod. One that cannot be created yet carries the reason as its `refusal`, and is retried.

        Without `in_turn`, a StatefulSet pod does not wait for the ones before it.
        """
        self.ensure_room(1)
        cluster, pod = self._cluster, blueprint.pod(self._cluster, name)
        if not pod.refusal and (refusal := (in_turn and self._wait_of(pod)) or quota_refusal(cluster, pod.shape)):
            pod = replace(pod, refusal=refusal)
        if self.gate and not blueprint.refusal:
            pod = self.gate(pod, in_turn, stands_in)
        cluster.put_pod(pod)
        if pod.shape.has_own_claims:
            create_ephemeral_claims(cluster, pod)
        for unknown in (*(stand_in_for_missing_volumes(cluster, pod) if pod.shape.has_claims else ()), *blueprint.gaps):
            self._notes.not_modelled(unknown, [pod])
        for dropped in blueprint.dropped:
            self._notes.assume(dropped)
        return pod

    def stand_in_for(self, gone: Pod) -> Pod:
        """A pending copy of a pod that a trial has just taken off its node. It waits in no line."""
        return self.create(copy_of(self._cluster, gone), gone.name, in_turn=False, stands_in=True)

    def delete(self, pod: Pod, at_once: bool = False) -> None:
        """Nothing replaces it. The `Evictor` removes the pods that a controller brings back."""
        self._workloads.of(pod)  # while its owners are still there to ask
        self._cluster.delete(pod)
        if not at_once:
            self._clock.stop(pod)
        if pod.shape.has_own_claims:
            delete_ephemeral_claims(self._cluster, pod)

    def retry_refused(self, pods: Iterable[Pod] | None = None) -> bool:
        """Asks again for these refused pods, or for all that are not `Queued`. Says whether any now exists."""
        if pods is not None:
            asked = [(pod, self._retry(pod)) for pod in sorted(pods, key=_by_serial)]
            return any(pod.refusal and not again.refusal for pod, again in asked)
        if not self._cluster.refused:
            return False
        lines = [[pod] for pod in self._turns.due()]
        for (_, refusal), alike in self._turns.out_of_line.items():
            lines += [] if isinstance(refusal, Queued) else [sorted(alike.values(), key=_by_serial, reverse=True)]
        heads, created = sorted((line[-1].serial, position) for position, line in enumerate(lines)), False
        while heads:
            line = lines[position := heapq.heappop(heads)[1]]
            again = self._retry(pod := line.pop())
            created |= not again.refusal
            if line and again.refusal != pod.refusal:  # otherwise those like it would be told the same
                heapq.heappush(heads, (line[-1].serial, position))
        return created

    def _retry(self, pod: Pod) -> Pod:
        copy = copy_of(self._cluster, pod)
        again = replace(pod, shape=copy.shape, raw=copy.raw)
        again = replace(
            again, refusal=copy.refusal or self._wait_of(again) or quota_refusal(self._cluster, again.shape)
        )
        if self.gate and not copy.refusal:
            again = self.gate(again, True, False)
        if again.refusal != pod.refusal:
            self._cluster.put_pod(again)
        return again

    def _wait_of(self, pod: Pod) -> Reason | None:
        cluster, owner = self._cluster, pod.shape.owner
        if owner is None:
            return None
        if (dead := cluster.settings.get((AWAITS_NODE, pod.key))) and keeps_terminating_pods(cluster, dead):
            return AwaitsPredecessor(owner, dead)
        return AwaitsItsTurn() if owner.kind == "StatefulSet" and self._turns.must_wait(pod, owner.name) else None
