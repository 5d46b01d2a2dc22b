"""Nodes, and the labels that place them."""

from __future__ import annotations

from msgspec import field

from simulator.kube.meta import ClusterObject, Condition, Part
from simulator.kube.quantity import ResourceList
from simulator.kube.taints import NOT_READY, UNREACHABLE, Taint

HOSTNAME = "kubernetes.io/hostname"
WINDOWS_BUILD = "node.kubernetes.io/windows-build"
ZONE, BETA_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
REGION, BETA_REGION = "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"
INSTANCE_TYPE, BETA_INSTANCE_TYPE = "node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"
OS = "kubernetes.io/os"
ARCH, BETA_ARCH = "kubernetes.io/arch", "beta.kubernetes.io/arch"

_SPOT_LABELS = {
    "eks.amazonaws.com/capacityType": "spot",
    "karpenter.sh/capacity-type": "spot",
    "kubernetes.azure.com/scalesetpriority": "spot",
    "cloud.google.com/gke-provisioning": "spot",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "node.kubernetes.io/lifecycle": "spot",
}
_SPOT_MARKS = (
    "node-role.kubernetes.io/spot-worker",
    "cluster.x-k8s.io/interruptible",
    "machine.openshift.io/interruptible-instance",
)
_SPOT_KEYS = frozenset((*_SPOT_LABELS, *_SPOT_MARKS))


class NodeSpec(Part):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()
    provider_id: str = field(default="", name="providerID")


class Image(Part):
    names: tuple[str, ...] = ()
    size_bytes: int = 0


class NodeStatus(Part):
    allocatable: ResourceList = field(default_factory=ResourceList)
    capacity: ResourceList = field(default_factory=ResourceList)
    conditions: tuple[Condition, ...] = ()
    images: tuple[Image, ...] = ()
    declared_features: tuple[str, ...] = ()


class Node(ClusterObject):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    @property
    def allocatable(self) -> ResourceList:
        """In thousandths. The API server fills a missing list from capacity."""
        return self.status.allocatable or self.status.capacity

    @property
    def zone(self) -> str:
        return self.metadata.labels.get(ZONE) or self.metadata.labels.get(BETA_ZONE, "")

    @property
    def instance_type(self) -> str:
        return self.metadata.labels.get(INSTANCE_TYPE) or self.metadata.labels.get(BETA_INSTANCE_TYPE, "")

    @property
    def arch(self) -> str:
        return self.metadata.labels.get(ARCH) or self.metadata.labels.get(BETA_ARCH, "")

    @property
    def is_spot(self) -> bool:
        labels = self.metadata.labels
        return not _SPOT_KEYS.isdisjoint(labels) and any(
            labels[key].lower() == _SPOT_LABELS[key] if key in _SPOT_LABELS else labels[key] != "false"
            for key in _SPOT_KEYS.intersection(labels)
        )

    @property
    def is_unreachable(self) -> bool:
        """Whether its kubelet is silent, so that it cannot confirm that a pod has stopped."""
        return any(taint.key == UNREACHABLE for taint in self.spec.taints) or any(
            condition.type == "Ready" and condition.status == "Unknown" for condition in self.status.conditions
        )

    @property
    def is_down(self) -> bool:
        """Whether a pod on it cannot be serving."""
        for condition in self.status.conditions:
            if condition.type == "Ready" and condition.status != "True":
                return True
        return any(taint.key in (UNREACHABLE, NOT_READY) for taint in self.spec.taints)
