from __future__ import annotations

from simulator.cluster import Cluster
from simulator.framework.plugin import NodeOnlyPlugin
from simulator.kube.pod import Pod


class PrioritySort(NodeOnlyPlugin):
    """Tries pods of higher priority first."""

    name = "PrioritySort"

    def queue_key(self, pod: Pod, cluster: Cluster) -> tuple[int]:
        return (-pod.shape.priority,)
