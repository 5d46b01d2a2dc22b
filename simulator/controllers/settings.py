"""Applying the objects that make no pods, but set the scene for them."""

from __future__ import annotations

from simulator.controllers.claims import create_claim
from simulator.controllers.nodes import add_node, react_to_change
from simulator.controllers.simulation import Simulation
from simulator.kube.decode import describe, from_document
from simulator.kube.kinds import group_of, is_kept
from simulator.kube.meta import Document, KubeObject
from simulator.kube.node import Node

# Custom resources that are known to start no pods, by the end of their API group, or by kind.
_INERT_GROUPS = (".k8s.io", "cert-manager.io", "external-secrets.io", "networking.istio.io", "security.istio.io",
                 "traefik.io", "traefik.containo.us", "cilium.io", "bitnami.com", "karpenter.k8s.aws")  # fmt: skip
_INERT_KINDS = ("ServiceMonitor", "PodMonitor", "PrometheusRule", "Probe", "AlertmanagerConfig", "BackendConfig")
_SHAPE_PODS = {
    "Gateway": "may start pods",
    "VerticalPodAutoscaler": "may change requests",
    "MutatingWebhookConfiguration": "may change new pods",
    "ResourceClaimTemplate": "asks for devices",
}


def apply_setting(sim: Simulation, document: Document) -> None:
    kind, version = document["kind"], document.get("apiVersion", "")
    if not is_kept(kind, version):
        group = group_of(version)
        if kind in _SHAPE_PODS or ("." in group and not group.endswith(_INERT_GROUPS) and kind not in _INERT_KINDS):
            effect = _SHAPE_PODS.get(kind, "is a custom resource, and any pods that it makes are missing here")
            sim.not_modelled(f"{describe(document)} ({version}) {effect}")
    elif kind == "PersistentVolumeClaim":
        create_claim(sim.cluster, document)
    elif kind != "ConfigMap" or "data" in document:
        _store(sim, document)


def _store(sim: Simulation, document: Document) -> None:
    applied = from_document(document)
    stored = sim.cluster.find(applied.kind, applied.key)
    if stored is None and isinstance(applied, Node):
        add_node(sim, applied, "apply")
    elif stored is None:
        sim.cluster.put(applied)
    elif applied.kind != "PersistentVolume":
        sim.cluster.put(applied := from_document(_merged(stored, document)))
        if isinstance(stored, Node) and isinstance(applied, Node):
            react_to_change(sim, stored, applied)


def _merged(stored: KubeObject, document: Document) -> Document:
    """Applying leaves the status as it is, and the labels that others have set."""
    was = stored.document()
    if stored.kind in ("ResourceQuota", "Node"):
        document = document | {"status": was.get("status", {})}
    if stored.kind in ("Namespace", "Node"):
        meta = was["metadata"] | document["metadata"]
        meta |= {
            part: was["metadata"].get(part, {}) | document["metadata"].get(part, {})
            for part in ("labels", "annotations")
        }
        document = document | {"metadata": meta, "spec": was.get("spec", {}) | document.get("spec", {})}
    return document
