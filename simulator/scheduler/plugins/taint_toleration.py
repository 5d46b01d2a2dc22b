from __future__ import annotations

from functools import cache
from typing import Any

from simulator.cluster import Cluster, Ints, Mask, Rows, cached_on
from simulator.kube.pod import Pod
from simulator.kube.taints import CORDON, NOT_READY, UNREACHABLE, Toleration, repelling, untolerated
from simulator.scheduler.framework.outcomes import Finding, Rejection
from simulator.scheduler.framework.plugin import MAX_SCORE, NodeProperty, kept_scaled_to_max, scaled_to_max
from simulator.scheduler.framework.replicas import RelativeScore
from simulator.scheduler.plugins.node_unschedulable import CORDONED

_UNSCHEDULED = Toleration(operator="Exists", effect="NoSchedule")
"""A pod that names its node meets only the kubelet, which minds NoExecute taints alone."""

_REMEDIES = {CORDON.key: CORDONED.fix} | dict.fromkeys((UNREACHABLE, NOT_READY), "bring the node back")


class TaintToleration(NodeProperty):
    """Keeps pods off nodes whose taints they do not tolerate, and away from PreferNoSchedule taints."""

    name = "TaintToleration"
    runs_on_kubelet = True

    def filter(self, pod: Pod, cluster: Cluster) -> list[Rejection]:
        spec = pod.shape.spec
        return _rejections(cluster, (*spec.tolerations, _UNSCHEDULED) if spec.node_name else spec.tolerations)

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | int:
        dislikes = _dislikes(cluster, pod.shape.spec.tolerations)
        return MAX_SCORE if dislikes is None else MAX_SCORE - scaled_to_max(dislikes.take(rows))

    def replica_scores(self, pod: Pod, cluster: Cluster) -> list[RelativeScore]:
        dislikes = _dislikes(cluster, pod.shape.spec.tolerations)
        return [] if dislikes is None else [kept_scaled_to_max(dislikes, sign=-1)]


@cached_on("Node")
def repelling_nodes(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> Mask:
    return cluster.nodes.by_taints(lambda taints: len(repelling(taints, tolerations))) > 0


@cached_on("Node")
def _rejections(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> list[Rejection]:
    def explain(row: int) -> Finding:
        taints = repelling(cluster.nodes.at(row).spec.taints, tolerations)
        if taints == [CORDON]:
            return CORDONED
        fixes = dict.fromkeys(_REMEDIES.get(taint.key, f"tolerate {taint}") for taint in taints)
        return Finding(f"does not tolerate {', '.join(map(str, taints))}", " and ".join(fixes))

    @cache
    def distance() -> Any:
        """Each further taint is as far as another rule."""
        return 1 + 3 * (
            cluster.nodes.by_taints(lambda taints: len({t.key for t in repelling(taints, tolerations)})) - 1
        )

    nodes = repelling_nodes(cluster, tolerations)
    rejection = Rejection(nodes, "node(s) had untolerated taint(s)", False, explain, distance, "taints")
    return [rejection] if nodes.any() else []


@cached_on("Node")
def _dislikes(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> Ints | None:
    counts = cluster.nodes.by_taints(
        lambda taints: sum(taint.effect == "PreferNoSchedule" for taint in untolerated(taints, tolerations))
    )
    return counts if counts.any() else None
