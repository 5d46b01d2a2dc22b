"""What a snapshot shows of which groups are autoscaled, and between which sizes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from simulator.cluster import Cluster, cached_on
from simulator.grouping import grouped
from simulator.kube.karpenter import NodePool
from simulator.kube.node import Node
from simulator.nodegroups.autoscaler_flags import autoscaler_flags
from simulator.nodegroups.autoscaler_status import Entry, status_entries
from simulator.nodegroups.clouds import CLOUDS
from simulator.nodegroups.recognition import is_control_plane, is_karpenters

Members = Mapping[str, Sequence[Node]]
_CLUSTER_API_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-{}-size"
_NAME_IN_ID = (
    *(form for cloud in CLOUDS for form in cloud.group_ids),
    re.compile(r"Machine(?:Deployment|Set)/[^/]+/(.+)"),
)


class Source(StrEnum):
    DEFAULT = "default"
    STATUS = "autoscaler status"
    CLUSTER_API = "Cluster API"
    STATIC_POOL = "static NodePool"
    CONTROL_PLANE = "control plane"
    NOT_AUTOSCALED = "not autoscaled"
    SCENARIO = "nodeGroups"


@dataclass(frozen=True, slots=True)
class Bounds:
    min: int = 0
    max: int = 1000
    source: Source = Source.DEFAULT
    entries: tuple[Entry, ...] = ()
    """What the autoscaler's status has for the group."""
    by_zone: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The least and the most nodes, where each zone is a group of its own to the autoscaler."""
    backoff: dict[str, str] = field(default_factory=dict)
    """Why the autoscaler does not try to grow it: by zone, or under "" for all of them."""


def bounds_in(cluster: Cluster, members: Members, pools: Mapping[str, NodePool]) -> dict[str, Bounds]:
    """For each group of which the snapshot says something."""
    entries = grouped(autoscaler_entries(cluster), lambda entry: _group_with_id(entry.name, members))
    found = _cluster_api(cluster, members)
    found |= {name: _of_entries(own, members.get(name, ())) for name, own in entries.items()}
    for name, pool in pools.items():
        if pool.spec.replicas is not None:
            found[name] = Bounds(pool.spec.replicas, pool.spec.replicas, Source.STATIC_POOL)
    # A NodePool that a scenario only proposes says nothing of what autoscales the cluster today.
    is_shown = bool(entries or cluster.snapshot.objects.get("NodePool") or pools.keys() & members.keys())
    for name, nodes in members.items():
        if all(map(is_control_plane, nodes)) and name not in entries:
            found[name] = Bounds(len(nodes), len(nodes), Source.CONTROL_PLANE)
        elif is_shown and name not in found and name not in pools and not any(map(is_karpenters, nodes)):
            found[name] = _fixed(nodes)
    return found


@cached_on("ConfigMap", "Deployment")
def autoscaler_entries(cluster: Cluster) -> list[Entry]:
    """The groups that Cluster Autoscaler's status or flags name."""
    return status_entries(cluster) or _flag_entries(cluster)


def _flag_entries(cluster: Cluster) -> list[Entry]:
    """From `--nodes=MIN:MAX:NAME`."""
    written = (each.split(":", 2) for each in autoscaler_flags(cluster).written.get("nodes", ()))
    return [Entry(name, int(least), int(most), 0, "") for least, most, name in written]


def _fixed(nodes: Sequence[Node]) -> Bounds:
    return Bounds(len(nodes), len(nodes), Source.NOT_AUTOSCALED)


def _cluster_api(cluster: Cluster, members: Members) -> dict[str, Bounds]:
    """The autoscaler leaves a MachineDeployment alone unless it is annotated with both sizes."""
    found = {}
    for each in cluster.of_kind("MachineDeployment"):
        low, high = (each.metadata.annotations.get(_CLUSTER_API_SIZE.format(end), "") for end in ("min", "max"))
        if low.isdecimal() and high.isdecimal():
            found[each.name] = Bounds(int(low), int(high), Source.CLUSTER_API)
        elif each.name in members:
            found.setdefault(each.name, _fixed(members[each.name]))
    return found


def _of_entries(entries: list[Entry], nodes: Sequence[Node]) -> Bounds:
    zones = [_zone_of(entry, nodes, alone=len(entries) == 1) for entry in entries]
    by_zone: dict[str, tuple[int, int]] = {}
    if all(zones):
        for zone, entry in zip(zones, entries, strict=True):
            low, high = by_zone.get(zone, (0, 0))
            by_zone[zone] = low + entry.min, high + entry.max
        for zone in {node.zone for node in nodes} - by_zone.keys():  # nothing autoscales the group there
            by_zone[zone] = (size := sum(node.zone == zone for node in nodes)), size
    sizes = list(by_zone.values()) or [(entry.min, entry.max) for entry in entries]
    backoff = {zone: entry.backoff for zone, entry in zip(zones, entries, strict=True) if entry.backoff}
    low, high = map(sum, zip(*sizes, strict=True))
    return Bounds(low, high, Source.STATUS, tuple(entries), by_zone, backoff)


def _zone_of(entry: Entry, nodes: Sequence[Node], alone: bool) -> str:
    """Empty if it may span zones. `alone`: it is its group's only entry."""
    if in_url := re.search(r"/zones/([^/]+)/", entry.name):
        return in_url[1]
    zones = {node.zone for node in _named_after(entry.name, nodes)}
    if not (zones or alone):
        zones = {node.zone for node in nodes if node.zone and re.search(rf"\b{re.escape(node.zone)}\b", entry.name)}
    return zones.pop() if len(zones) == 1 else ""


def _named_after(identifier: str, nodes: Sequence[Node]) -> list[Node]:
    """On GKE, nodes are named after their instance group."""
    short = identifier.rpartition("/")[2]
    return [node for node in nodes if short.endswith("grp") and node.name.startswith(short.removesuffix("grp"))]


def _group_with_id(identifier: str, members: Members) -> str:
    if identifier in members:
        return identifier
    for form in _NAME_IN_ID:
        if found := form.fullmatch(identifier):
            return found[1]
    if name := next((name for name, nodes in members.items() if _named_after(identifier, nodes)), ""):
        return name
    short, forms = identifier.rpartition("/")[2], r"{0}(\..+|-\w{{5,16}})?|gke-.+-{0}-[0-9a-f]{{8}}-grp"
    named = [name for name in members if re.fullmatch(forms.format(re.escape(name)), short)]
    return max(named, key=len, default=short)
