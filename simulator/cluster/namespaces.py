"""Namespace labels, also of namespaces that the snapshot shows only through their pods."""

from __future__ import annotations

from simulator.cluster.caches import cached_on
from simulator.cluster.state import Cluster
from simulator.kube.policy import Namespace
from simulator.kube.selectors import Selector


@cached_on("Namespace")
def namespace_labels(cluster: Cluster, name: str) -> dict[str, str]:
    namespace = cluster.get(Namespace, name)
    return (namespace.labels if namespace else {}) | {"kubernetes.io/metadata.name": name}


def namespaces_matching(cluster: Cluster, selector: Selector) -> frozenset[str]:
    return _matching(cluster, selector, len(cluster.pod_index.namespaces))


@cached_on("Namespace")
def _matching(cluster: Cluster, selector: Selector, _seen: int) -> frozenset[str]:
    names = {*cluster.pod_index.namespaces, *(namespace.name for namespace in cluster.all(Namespace))}
    return frozenset(name for name in names if selector.matches(namespace_labels(cluster, name)))
