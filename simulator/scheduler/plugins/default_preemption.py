from __future__ import annotations

from typing import Any

from simulator.cluster import Cluster, Mask, SparseColumn
from simulator.cluster.pod_index import NO_ROW
from simulator.kube.meta import Document
from simulator.kube.pod import Pod
from simulator.kube.releases import Since
from simulator.kube.strict import Strict, convert_strictly
from simulator.scheduler.framework.attempt import Attempt, tallied
from simulator.scheduler.framework.outcomes import NoPreemption, Preemption
from simulator.scheduler.framework.plugin import JudgesRoom, Plugin
from simulator.scheduler.framework.preemption import Prey, harm
from simulator.scheduler.framework.victims import preemptions

NONE_ACCEPTED = "preemption: no candidate node for preemption"
_NO_HELP = "Preemption is not helpful for scheduling"
_NO_VICTIMS = "No preemption victims found for incoming pod"
_NOT_ENOUGH = "Removing every pod of lower priority would not be enough"


class _Args(Strict):
    """The real scheduler looks at a sample of the nodes; we look at them all."""

    min_candidate_nodes_percentage: Any = None
    min_candidate_nodes_absolute: Any = None


class _Priorities:
    """Where the pods of each priority are."""

    def __init__(self, cluster: Cluster) -> None:
        self.pods_of: dict[int, SparseColumn] = {}

    def count(self, pod: Pod, row: int, by: int) -> None:
        if row != NO_ROW:
            if (column := self.pods_of.get(pod.shape.priority)) is None:
                column = self.pods_of[pod.shape.priority] = SparseColumn()
            column.add(row, by)

    def below(self, priority: int, cluster: Cluster) -> Mask:
        found = cluster.nodes.mask()
        for other, column in self.pods_of.items():
            if other < priority:
                found |= cluster.nodes.dense(column) > 0
        return found


class DefaultPreemption(Plugin):
    """Makes room for a pod by removing pods of lower priority, sparing those under a disruption budget if it can."""

    name = "DefaultPreemption"
    alike_by_shape = True
    spares_equals = True

    def __init__(self, args: Document) -> None:
        convert_strictly(args, _Args)

    def post_filter(self, attempt: Attempt) -> Preemption | NoPreemption | str:
        pod, cluster = attempt.pod, attempt.cluster
        curable = attempt.preemptable()
        if refusal := ineligibility(attempt, curable):
            return NoPreemption(f"preemption: {refusal}", keeps_nomination=True)
        hopeful = curable & cluster.index(_Priorities).below(pod.priority, cluster)
        if options := preemptions(attempt, Prey(pod.priority), hopeful):
            return min(attempt.reviewed(options), key=harm, default=NONE_ACCEPTED)
        total, could, tried = len(cluster.nodes), int(curable.sum()), int(hopeful.sum())
        counts = {_NO_HELP: total - could, _NO_VICTIMS: could - tried, _NOT_ENOUGH: tried}
        return f"preemption: 0/{total} nodes are available: {tallied(counts)}."


def _is_hoped_for(attempt: Attempt, curable: Mask, row: int) -> bool:
    """Earlier schedulers do not notice that a node is too small for the pod even when it is empty."""
    if curable[row] or attempt.cluster.release.minor >= Since.TOO_SMALL_IS_UNRESOLVABLE:
        return bool(curable[row])
    return isinstance(next((each.source for each in attempt.verdicts if each.failures(row)), None), JudgesRoom)


def ineligibility(attempt: Attempt, curable: Mask) -> str:
    pod, cluster = attempt.pod, attempt.cluster
    if pod.spec.preemption_policy == "Never":
        return "not eligible due to preemptionPolicy=Never."
    if pod.nominated in cluster.nodes and _is_hoped_for(attempt, curable, cluster.nodes.row_of[pod.nominated]):
        for other in cluster.pods_on(pod.nominated):
            if other.priority < pod.priority and other.terminating and other.preempted:
                return "not eligible due to a terminating pod on the nominated node."
    return ""
