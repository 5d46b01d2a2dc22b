"""Recognises node groups from labels, and applies what the scenario says about them."""

from __future__ import annotations

from collections.abc import Sequence

from simulator.cluster import Cluster
from simulator.kube.meta import Count
from simulator.kube.node import Node
from simulator.kube.strict import Strict

GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "karpenter.sh/nodepool",
    "kops.k8s.io/instancegroup",
)


class GroupSpec(Strict):
    name: str
    min: Count | None = None
    max: Count | None = None
    price_per_hour: float | None = None


class Fleet:
    def __init__(self, cluster: Cluster, specs: Sequence[GroupSpec] = ()) -> None:
        self._cluster, self._specs = cluster, {spec.name: spec for spec in specs}

    def group_of(self, node: Node) -> str:
        named = next((node.labels[key] for key in GROUP_LABELS if node.labels.get(key)), "")
        return named or node.instance_type or "ungrouped"

    def members(self, group: str) -> list[Node]:
        return [node for node in self._cluster.nodes if self.group_of(node) == group]

    def price_of(self, node: Node) -> float | None:
        """Per hour; None when unknown."""
        spec = self._specs.get(self.group_of(node))
        return spec.price_per_hour if spec else None
