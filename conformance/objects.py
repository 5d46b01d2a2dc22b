"""Builders for the Kubernetes objects that every part of the suite needs."""

from __future__ import annotations

from collections.abc import Iterable

from simulator.kube.kinds import KINDS
from simulator.kube.meta import Document

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
GROUP = "eks.amazonaws.com/nodegroup"
ZONES = ["zone-a", "zone-b", "zone-c"]
GPU = "nvidia.com/gpu"


def make(
    kind: str, name: str, namespace: str | None = None, labels: Document | None = None, **body: object
) -> Document:
    meta: Document = {"name": name}
    meta |= {field: value for field, value in (("namespace", namespace), ("labels", labels)) if value}
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": meta, **body}


def owned_by(kind: str, name: str, uid: str = "0") -> list[Document]:
    return [{"apiVersion": KINDS[kind].api_version, "kind": kind, "name": name, "uid": uid, "controller": True}]


def is_in(label: str, *values: str) -> Document:
    return {"key": label, "operator": "In", "values": list(values)}


def listed(items: Iterable[Document]) -> Document:
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def scenario(*steps: Document, **spec: object) -> Document:
    body = {"steps": list(steps), **spec}
    return {"apiVersion": "whatif/v1", "kind": "Scenario", "metadata": {"name": "check"}, "spec": body}
