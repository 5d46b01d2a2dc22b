"""Group sizes that a snapshot reveals: Cluster Autoscaler's status ConfigMap, and Cluster API's annotations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from simulator.cluster import Cluster
from simulator.errors import InputError
from simulator.ingest import read_documents
from simulator.kube.node import Node

_CLUSTER_API_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-{}-size"
_OLD_STATUS = re.compile(r"^\s*Name:\s*(\S+)\s*\n\s*Health:.*?minSize=(\d+), maxSize=(\d+)", re.M)
_NAME_IN_ID = (
    re.compile(r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    re.compile(r"eksctl-.+?-nodegroup-(.+)-NodeGroup-\w+"),
    re.compile(r"aks-(\w+)-\d+-vmss"),
    re.compile(r"MachineDeployment/[^/]+/(.+)"),
)


class Bounds(NamedTuple):
    min: int
    max: int
    source: str
    ids: tuple[str, ...] = ()
    """What the autoscaler calls the group: one name for each zone on some platforms."""


def config_map_text(cluster: Cluster, name: str, key: str) -> str:
    found = next((each for each in cluster.of_kind("ConfigMap") if each.name == name), None)
    data = found.document().get("data") if found else None
    return str(data.get(key, "")) if isinstance(data, dict) else ""


def _status_entries(text: str) -> Iterator[tuple[str, int, int]]:
    if old := _OLD_STATUS.findall(text):
        yield from ((name, int(low), int(high)) for name, low, high in old)
        return
    try:
        groups = read_documents(text.encode(), "")[0]["nodeGroups"]
        sizes = [(str(each["name"]), each["health"]) for each in groups]
        yield from [(name, int(health.get("minSize", 0)), int(health["maxSize"])) for name, health in sizes]
    except (InputError, LookupError, TypeError, ValueError, AttributeError):
        return  # an autoscaler that is still starting lists no groups; results say that the bounds are defaults


def _group_with_id(identifier: str, members: Mapping[str, Sequence[Node]]) -> str:
    if identifier in members:
        return identifier
    for form in _NAME_IN_ID:
        if found := form.fullmatch(identifier):
            return found[1]
    short = identifier.rpartition("/")[2]
    stem = short.removesuffix("grp")  # on GKE, nodes are named after their instance group
    for name, nodes in members.items():
        if stem != short and any(node.name.startswith(stem) for node in nodes):
            return name
    forms = r"{0}(\..+|-\w{{5,16}})?|gke-.+-{0}-[0-9a-f]{{8}}-grp"
    named = [name for name in members if re.fullmatch(forms.format(re.escape(name)), short)]
    return max(named, key=len, default=short)


def bounds_in(cluster: Cluster, members: Mapping[str, Sequence[Node]]) -> dict[str, Bounds]:
    found: dict[str, Bounds] = {}
    for identifier, low, high in _status_entries(config_map_text(cluster, "cluster-autoscaler-status", "status")):
        name = _group_with_id(identifier, members)
        so_far = found.get(name, Bounds(0, 0, "autoscaler status"))
        found[name] = Bounds(so_far.min + low, so_far.max + high, so_far.source, (*so_far.ids, identifier))
    for each in cluster.of_kind("MachineDeployment"):
        sizes = [each.metadata.annotations.get(_CLUSTER_API_SIZE.format(end), "") for end in ("min", "max")]
        if all(size.isdecimal() for size in sizes):
            found.setdefault(each.name, Bounds(int(sizes[0]), int(sizes[1]), "Cluster API"))
    return found
