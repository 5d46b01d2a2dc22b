"""Karpenter NodePools, read as the instance types, labels, taints and limits that they allow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import field, to_builtins

from simulator.controllers.fleet.instances import AWS_LABELS, InstanceType
from simulator.controllers.fleet.recognition import NODE_POOL
from simulator.errors import InputError
from simulator.kube.decode import convert, describe
from simulator.kube.meta import Document, Meta, Part, without_nulls
from simulator.kube.node import ARCH, INSTANCE_TYPE, ZONE
from simulator.kube.quantity import ResourceList
from simulator.kube.selectors import Requirement
from simulator.kube.taints import Taint

CAPACITY_TYPE = "karpenter.sh/capacity-type"
_KNOWN_OF_TYPES = {INSTANCE_TYPE, ARCH, "cloud.google.com/machine-family"} | {
    AWS_LABELS + key
    for key in (
        "family",
        "category",
        "generation",
        "size",
        "cpu",
        "memory",
        "gpu-count",
        "gpu-name",
        "gpu-manufacturer",
    )
}
_CLOUDS = {"EC2NodeClass": "aws", "NodeClass": "aws", "AKSNodeClass": "azure", "GCENodeClass": "gcp"}


class _ClassRef(Part):
    kind: str = ""


class _NodeSpec(Part):
    requirements: tuple[Requirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    node_class_ref: _ClassRef = field(default_factory=_ClassRef)


class _Template(Part):
    metadata: Meta = field(default_factory=Meta)
    spec: _NodeSpec = field(default_factory=_NodeSpec)


class _PoolSpec(Part):
    template: _Template = field(default_factory=_Template)
    limits: ResourceList = field(default_factory=ResourceList)
    weight: int = 0
    replicas: int | None = None


class NodePool(Part):
    metadata: Meta = field(default_factory=Meta)
    spec: _PoolSpec = field(default_factory=_PoolSpec)

    @property
    def _requirements(self) -> tuple[Requirement, ...]:
        return self.spec.template.spec.requirements

    def allows(self, key: str, value: str | None) -> bool:
        return all(each.accepts(value) for each in self._requirements if each.key == key)

    def zones(self, known: Iterable[str]) -> list[str]:
        named = {value for each in self._requirements if each.key == ZONE for value in each.values}
        return sorted(zone for zone in {*known, *named} if self.allows(ZONE, zone or None))

    def capacity_types(self) -> list[bool]:
        """Whether spot, for each kind of capacity allowed."""
        if not any(each.key == CAPACITY_TYPE for each in self._requirements):
            return [False]
        names = {False: ("on-demand", "reserved"), True: ("spot",)}
        return [spot for spot, values in names.items() if any(self.allows(CAPACITY_TYPE, each) for each in values)]

    def instance_types(self, catalogue: Iterable[InstanceType]) -> list[InstanceType]:
        cloud = _CLOUDS.get(self.spec.template.spec.node_class_ref.kind)
        rules = [each for each in self._requirements if each.key in _KNOWN_OF_TYPES]
        labelled = ((each, each.labels(karpenter=True)) for each in catalogue if cloud in (None, each.cloud))
        return [each for each, labels in labelled if all(rule.accepts(labels.get(rule.key)) for rule in rules)]

    def unchecked(self) -> list[str]:
        """Requirements on facts that no price list holds, such as the hypervisor."""
        keys = {each.key for each in self._requirements} - _KNOWN_OF_TYPES
        return sorted(key for key in keys if key.startswith(("karpenter.k8s.aws/", "karpenter.azure.com/")))

    def labels(self) -> dict[str, str]:
        """Of a label that may take several values, new nodes get the first."""
        chosen: dict[str, str] = {}
        for each in self._requirements:
            if each.operator == "In" and each.key not in (*_KNOWN_OF_TYPES, ZONE, CAPACITY_TYPE):
                allowed = [value for value in each.values if self.allows(each.key, value)]
                chosen |= {each.key: allowed[0]} if allowed else {}
        return chosen | self.spec.template.metadata.labels | {NODE_POOL: self.metadata.name}


def read_node_pool(document: Document) -> NodePool:
    pool = convert(without_nulls(document), NodePool, describe(document, "NodePool"))
    if not pool.metadata.name:
        raise InputError("is missing", subject="NodePool", field="metadata.name", fix="Give the NodePool a name.")
    return pool


def node_pools_in(documents: Sequence[Any]) -> tuple[Document, ...]:
    """The NodePools among these, checked, without their annotations. Node classes, which may hold secrets, go."""
    listed = [each for document in documents if isinstance(document, dict) for each in _items(document)]
    pools = [each for each in listed if isinstance(each, dict) and each.get("kind") == "NodePool"]
    if documents and not pools:
        raise InputError("holds no NodePool", fix="Give the output of kubectl get nodepools -o yaml.")
    kept = []
    for pool in map(read_node_pool, pools):
        template = {
            "metadata": {"labels": pool.spec.template.metadata.labels},
            "spec": to_builtins(pool.spec.template.spec),
        }
        spec = {"template": template, "limits": pool.spec.limits.written(), "weight": pool.spec.weight}
        whole = {"metadata": {"name": pool.metadata.name}, "spec": spec | {"replicas": pool.spec.replicas}}
        kept.append(without_nulls({"apiVersion": "karpenter.sh/v1", "kind": "NodePool"} | whole))
    return tuple(kept)


def _items(document: Document) -> list[Any]:
    return document["items"] if isinstance(document.get("items"), list) else [document]
