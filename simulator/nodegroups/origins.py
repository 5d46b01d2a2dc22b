"""Where a group's template comes from: a member, a Node that was given, an instance type or a NodePool."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

from simulator.cluster import Cluster
from simulator.errors import InputError
from simulator.kube.karpenter import CAPACITY_TYPE, NODE_POOL, ON_DEMAND, SPOT
from simulator.kube.node import INSTANCE_TYPE, Node
from simulator.kube.requirements import ANY
from simulator.kube.storage import CSINode
from simulator.nodegroups.census import Alike, Census, is_sound, size_of
from simulator.nodegroups.clouds import cloud_of
from simulator.nodegroups.instance_type import InstanceType
from simulator.nodegroups.node_pools import NodePools
from simulator.nodegroups.pool_templates import PoolTemplates
from simulator.nodegroups.prices import PriceBook
from simulator.nodegroups.recognition import GROUP_LABELS, is_control_plane
from simulator.nodegroups.specs import GroupSpec
from simulator.nodegroups.templates import COPY_OF, RETYPED, Template


def most_usual_first(nodes: list[Node]) -> list[Node]:
    """So that an odd member, or one with a taint of its own, is not the one copied."""
    return _in_order(nodes, Counter(map(size_of, nodes)), Counter(node.spec.taints for node in nodes))


def _most_usual_of_each(alike: Alike, with_patched: bool) -> list[Node]:
    """The first of each set, as `most_usual_first` would order them among all the nodes."""
    sizes, taints = Counter[object](), Counter[object]()
    for each, nodes in alike.items():
        sizes[each.size] += len(nodes)
        taints[each.taints] += len(nodes)
    firsts = [nodes[min(nodes)] for each, nodes in alike.items() if with_patched or not each.is_patched]
    return _in_order(firsts, sizes, taints)


def _in_order(nodes: list[Node], sizes: Counter[Any], taints: Counter[Any]) -> list[Node]:
    return sorted(nodes, key=lambda node: (-sizes[size_of(node)], -taints[node.spec.taints], node.name))


class Groups(Protocol):
    """What `Origins` needs of the fleet that owns it."""

    specs: dict[str, GroupSpec]

    prices: PriceBook

    @property
    def karpenter(self) -> NodePools: ...
    @property
    def karpenter_at_start(self) -> NodePools: ...
    @property
    def at_start(self) -> dict[str, list[Node]]: ...
    @property
    def census(self) -> Census: ...
    def group_of(self, node: Node) -> str: ...
    def instance_type(self, name: str) -> InstanceType: ...


class Origins:
    def __init__(self, cluster: Cluster, fleet: Groups) -> None:
        self._cluster, self._fleet = cluster, fleet
        self._of_pool: dict[tuple[NodePools, str], PoolTemplates] = {}

    @cached_property
    def given(self) -> dict[str, Node]:
        """The autoscaler's own templates for groups without members, and then the scenario's."""
        dumped = [node for node in self._cluster.snapshot.node_templates.values() if isinstance(node, Node)]
        found = {name: node for node in dumped if (name := self._fleet.group_of(node)) not in self._fleet.at_start}
        return found | {name: node for name, spec in self._fleet.specs.items() if (node := spec.template_node())}

    def template(self, group: str, zone: str, instance_type: str = "", spot: bool | None = None) -> Template:
        fleet = self._fleet
        spec, pool = fleet.specs.get(group) or GroupSpec(group), fleet.karpenter.pools.get(group)
        member = self._member(group, zone)
        like = member or self._worker(zone) or next(iter(self._workers), None)
        is_changed = member and fleet.karpenter is not fleet.karpenter_at_start  # so a copy of a member would drift
        usual = member.instance_type if member and is_changed else ""
        if given := self.given.get(group):
            made = replace(Template.copying(group, given), annotations={})
        elif pool and (wanted := instance_type or spec.instance_type or usual):
            made = self.of_pool(group).of_type(fleet.instance_type(wanted))
            allowed = pool.requirements.get(CAPACITY_TYPE, ANY)
            was_spot = member is not None and wanted == usual and member.is_spot and allowed.accepts(SPOT)
            spot = was_spot or not allowed.accepts(ON_DEMAND) if spot is None else spot
        elif member:
            made = Template.copying(group, member)
        elif instance_type or spec.instance_type:
            keys = [key for key in GROUP_LABELS if like and key in like.labels and key != NODE_POOL]
            made = Template.beside(group, like).marked(dict.fromkeys(keys, group))
        else:
            fix = "Give it a template or an instanceType under nodeGroups."
            raise InputError(f"group {group!r} has no member to copy", fix=fix)
        if spec.instance_type and not (pool and instance_type):
            made = made.of_type(fleet.instance_type(spec.instance_type))
        if instance_type and (other := made.of_type(fleet.instance_type(instance_type))) is not made:
            made = other if pool else replace(other, annotations=other.annotations | {RETYPED: "true"})
        made = self.in_zone(made, zone).marked(spec.labels or {}, spec.taints or ())
        if spec.spot or spot:
            made = made.as_spot()
            made = made if member and member.is_spot else replace(made, annotations=made.annotations | {COPY_OF: ""})
        csi_node = self._csi_node(member) or self._csi_node(like)
        return replace(made, like=like.name if like else "", csi_node=csi_node)

    def in_zone(self, template: Template, zone: str) -> Template:
        made = template.in_zone(zone, self._worker(zone, anywhere=False))
        if template.group in self._fleet.karpenter.pools:
            made = made.marked(self.of_pool(template.group).zone_id(zone))
        key = cloud_of(template.labels.get(INSTANCE_TYPE, "")).disk_zone_label
        # Where no node shows whether the cloud's disk driver runs, it is taken to.
        return made.marked({key: zone}) if zone and key and not self._workers else made

    def of_pool(self, group: str) -> PoolTemplates:
        fleet, now, first = self._fleet, self._fleet.karpenter, self._fleet.karpenter_at_start
        if (now, group) not in self._of_pool:
            pool, was = now.pools[group], first.pools.get(group, now.pools[group])
            members = fleet.at_start.get(group, [])
            same = was.claim.node_class_ref == pool.claim.node_class_ref and first.class_spec(was) == now.class_spec(
                pool
            )
            neighbour = next(iter([*members, *self._workers]), None)
            self._of_pool[now, group] = PoolTemplates(
                pool, now, members if same else [], neighbour, fleet.prices.listed_types
            )
        return self._of_pool[now, group]

    def _member(self, group: str, zone: str) -> Node | None:
        """A sound member in the zone; failing that one that is cordoned or down, one that is gone, or any.

        What a step did to only some members is not the group's, so those are passed over.
        """
        nodes, alike = self._cluster.nodes, self._fleet.census.groups.get(group, {})
        untouched = [each for each in alike if each.is_original and not each.is_patched]
        if sound := [name for each in untouched if each.is_sound and zone in ("", each.zone) for name in alike[each]]:
            return nodes[min(sound, key=self._usualness.__getitem__)]
        known = _most_usual_of_each(alike, with_patched=not untouched)
        if not any(zone in ("", node.zone) for node in known):
            known += [node for node in self._fleet.at_start.get(group, ()) if node.name not in nodes]
        return min(known, key=lambda n: (zone not in ("", n.zone), n.name not in nodes, not is_sound(n)), default=None)

    @cached_property
    def _usualness(self) -> dict[str, int]:
        """Of the snapshot's nodes: the lower, the more usual in its group."""
        return {node.name: place for nodes in self._fleet.at_start.values() for place, node in enumerate(nodes)}

    def _still_there(self, nodes: list[Node]) -> Iterator[Node]:
        return (self._cluster.nodes[node.name] for node in nodes if node.name in self._cluster.nodes)

    @cached_property
    def _workers(self) -> list[Node]:
        workers = [node for nodes in self._fleet.at_start.values() for node in nodes if not is_control_plane(node)]
        return sorted(
            workers, key=lambda n: (n.labels.get("kubernetes.io/os") == "windows", bool(n.spec.taints), n.name)
        )

    def _worker(self, zone: str, anywhere: bool = True) -> Node | None:
        local = next((node for node in self._still_there(self._workers) if zone in ("", node.zone)), None)
        return local or (next(self._still_there(self._workers), None) if anywhere else None)

    @cached_property
    def _first_csi_nodes(self) -> dict[str, CSINode]:
        return {
            each.name: each for each in self._cluster.snapshot.objects.get("CSINode", ()) if isinstance(each, CSINode)
        }

    def _csi_node(self, node: Node | None) -> CSINode | None:
        return (self._cluster.get(CSINode, node.name) or self._first_csi_nodes.get(node.name)) if node else None
