"""Each group's nodes, in sets that are alike. It is kept up to date, so that no scale-up has to look at every node."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from simulator.cluster import Cluster
from simulator.kube.meta import KubeObject
from simulator.kube.node import Node
from simulator.kube.quantity import CPU
from simulator.kube.taints import Taint
from simulator.nodegroups.recognition import capacity_of, lasting


class Likeness(NamedTuple):
    zone: str
    size: tuple[str, int]
    capacity: tuple[tuple[str, int], ...]
    taints: tuple[Taint, ...]
    is_down: bool
    is_sound: bool
    is_original: bool
    """Whether the snapshot has it, in the same group."""
    is_patched: bool
    """Whether an original has had its labels or lasting taints changed since."""


Alike = dict[Likeness, dict[str, Node]]
"""The nodes by name. No set is empty, and nothing here is in a fixed order."""


def size_of(node: Node) -> tuple[str, int]:
    return node.instance_type, capacity_of(node).get(CPU, 0)


def is_sound(node: Node) -> bool:
    return not (node.spec.unschedulable or node.is_down)


class Census:
    def __init__(self, cluster: Cluster, group_of: Callable[[Node], str]) -> None:
        self._group_of = group_of
        self._at_start = {
            node.name: node for node in cluster.snapshot.objects.get("Node", ()) if isinstance(node, Node)
        }
        self.groups: dict[str, Alike] = {}
        """Those that have a node."""
        self._places: dict[str, tuple[str, Likeness]] = {}
        for node in cluster.nodes:
            self._add(node)
        cluster.watch("Node", self._node_changed)

    def _node_changed(self, old: KubeObject | None, new: KubeObject | None) -> None:
        if old:
            self._remove(old.name)
        if isinstance(new, Node):
            self._add(new)

    def _add(self, node: Node) -> None:
        group, was = self._group_of(node), self._at_start.get(node.name)
        original = was if was and self._group_of(was) == group else None
        likeness = Likeness(
            zone=node.zone,
            size=size_of(node),
            capacity=tuple(capacity_of(node).items()),
            taints=node.spec.taints,
            is_down=node.is_down,
            is_sound=is_sound(node),
            is_original=original is not None,
            is_patched=original is not None and _differs(node, original),
        )
        self._places[node.name] = group, likeness
        self.groups.setdefault(group, {}).setdefault(likeness, {})[node.name] = node

    def _remove(self, name: str) -> None:
        group, likeness = self._places.pop(name)
        alike = self.groups[group]
        del alike[likeness][name]
        if not alike[likeness]:
            del alike[likeness]
        if not alike:
            del self.groups[group]


def _differs(node: Node, was: Node) -> bool:
    return node is not was and (node.labels != was.labels or lasting(node.spec.taints) != lasting(was.spec.taints))
