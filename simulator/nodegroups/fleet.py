"""A cluster's node groups: who belongs, how far each may grow, what a new node is like and what it costs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from simulator.cluster import Change, Cluster, cached_on
from simulator.errors import InputError, near_miss, suggestion
from simulator.grouping import grouped
from simulator.kube.karpenter import CAPACITY_TYPE, NODE_POOL, SPOT, NodePool
from simulator.kube.meta import Document
from simulator.kube.node import INSTANCE_TYPE, ZONE, Node
from simulator.kube.requirements import ANY
from simulator.kube.selectors import parse_selector
from simulator.nodegroups.autoscaler_flags import is_in_sight, karpenter_settings
from simulator.nodegroups.bounds import Bounds, Source, autoscaler_entries, bounds_in
from simulator.nodegroups.census import Alike, Census, size_of
from simulator.nodegroups.instance_type import InstanceType
from simulator.nodegroups.node_pools import POOL_KINDS, NodePools, given_objects, pools_at_start, pools_now
from simulator.nodegroups.offerings import NodeType, Offering, total_price
from simulator.nodegroups.origins import Origins, most_usual_first
from simulator.nodegroups.prices import PriceBook, Quote
from simulator.nodegroups.recognition import MADE_FOR, is_karpenters, recognised_group
from simulator.nodegroups.specs import ClusterLimits, GroupSpec, Prices, group_error
from simulator.nodegroups.templates import COPY_OF, DEFAULT_DISK, ESTIMATED, RETYPED, Template
from simulator.words import listed

_NODES_KEPT, _OWN_PRICE = 16_384, "node group"


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    min: int
    max: int
    zones: tuple[str, ...]
    """Where it can grow now. A group whose nodes have no zone has the one zone ""."""
    size: int = 0
    dead_zones: tuple[str, ...] = ()
    bounds_from: Source = Source.DEFAULT
    ids: tuple[str, ...] = ()
    has_template: bool = True
    """Whether anything says what a new node would be like."""
    by_zone: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The least and the most nodes in each zone that has bounds of its own."""

    @property
    def is_fixed(self) -> bool:
        """Whether nothing autoscales it, so that its size changes only when somebody changes it."""
        return self.bounds_from is Source.NOT_AUTOSCALED


class Fleet:
    """What it keeps follows the cluster, reverts included, so forks need not tell it anything."""

    def __init__(
        self,
        cluster: Cluster,
        specs: Sequence[GroupSpec] = (),
        prices: Prices | None = None,
        limits: ClusterLimits | None = None,
        node_pools: Sequence[Document] = (),
    ) -> None:
        self.cluster, self._given = cluster, given_objects(node_pools)
        self.specs = {spec.name: spec for spec in specs}
        self.limits, self.prices = limits or ClusterLimits(), PriceBook(prices or Prices())
        self._selectors = [
            (parse_selector(text), spec.name) for spec in specs if (text := (spec.selector or "").strip())
        ]
        self._own_prices = {spec.name: spec.price_per_hour for spec in specs if spec.price_per_hour is not None}
        self.group_of: Callable[[Node], str] = lru_cache(_NODES_KEPT)(self._group_of)
        self._before_overlays = lru_cache(_NODES_KEPT)(self._quote)
        self.origins = Origins(cluster, self)
        for position, spec in enumerate(specs):
            try:
                self._check(spec)
            except InputError as error:
                raise group_error(error, position, spec) from None

    def _group_of(self, node: Node) -> str:
        if name := node.metadata.annotations.get(MADE_FOR):
            return name
        for selector, name in self._selectors:
            if selector.matches(node.labels):
                return name
        return recognised_group(node)

    def members(self, group: str) -> list[Node]:
        """By name."""
        alike = self.census.groups.get(group, {})
        return sorted((node for nodes in alike.values() for node in nodes.values()), key=lambda node: node.name)

    def is_described(self, group: str) -> bool:
        """Whether the settings say what the group's new nodes are like."""
        spec = self.specs.get(group)
        return bool(spec and (spec.instance_type or spec.template))

    def price_of(self, node: Node) -> float | None:
        """Per hour; None when unknown."""
        return self.quote(node).price

    def quote(self, node: Node) -> Quote:
        quote = self._before_overlays(node)
        return quote if quote.source == _OWN_PRICE else self.overlaid(quote, node.metadata.labels)

    def _quote(self, node: Node) -> Quote:
        marks = node.metadata.annotations
        if self._own_prices and RETYPED not in marks and (own := self._own_prices.get(self.group_of(node))) is not None:
            return Quote(own, _OWN_PRICE)
        quote = self.prices.of_node(node)
        return self.prices.billed(marks[COPY_OF]) if quote.price is None and COPY_OF in marks else quote

    def cost_of(self, nodes: Iterable[Node]) -> float | None:
        """Per hour. One unpriced node makes it unknown."""
        return total_price(map(self.price_of, nodes))

    def groups(self) -> dict[str, Group]:
        """As the cluster now is, by name."""
        now = self.census.groups
        zones = {each.zone for alike in now.values() for each in alike}.union(*self._zones_at_start.values())
        dead = self._dead_zones(zones)
        names = {*now, *self.at_start, *self.specs, *self.node_pools, *self.origins.given, *self._bounds}
        return {name: self._group(name, now.get(name, {}), zones, dead) for name in sorted(names)}

    def group(self, name: str) -> Group:
        return self.named([name], "group")[0]

    def named(self, names: Collection[str], field: str = "groups") -> list[Group]:
        """In the order of their names. With no name, all."""
        groups = self.groups()
        for name in (each for each in names if each not in groups):
            raise InputError(f"there is no node group {name!r}", field=field, fix=suggestion(name, groups, "Groups"))
        return [group for name, group in groups.items() if not names or name in names]

    def template(self, group: str, zone: str = "", instance_type: str = "", spot: bool | None = None) -> Template:
        return self.origins.template(group, zone, instance_type, spot)

    def offering(self, group: str, zone: str, instance_type: str = "", spot: bool | None = None) -> Offering:
        node = (template := self.template(group, zone, instance_type, spot)).node()
        return Offering(template, node, self.price_of(node))

    def node_type(self, group: Group, instance_type: str = "", spot: bool | None = None) -> NodeType:
        offerings = {zone: self.offering(group.name, zone, instance_type, spot) for zone in group.zones}
        return NodeType(group.name, instance_type, offerings)

    @cached_property
    def instance_types(self) -> dict[str, InstanceType]:
        """Those of the built-in table, the user's price list and the cluster's own nodes."""
        return self.prices.catalogue(node for nodes in self.at_start.values() for node in reversed(nodes))

    def instance_type(self, name: str) -> InstanceType:
        if name not in self.instance_types:
            close = near_miss(name, self.instance_types)
            fix = f"{close} A price list with vcpu and memory_gib columns adds types.".lstrip()
            raise InputError(f"unknown instance type {name!r}", field="instanceType", fix=fix)
        return self.instance_types[name]

    @property
    def karpenter(self) -> NodePools:
        return pools_now(self.cluster, self._given)

    @property
    def karpenter_at_start(self) -> NodePools:
        return pools_at_start(self.cluster, self._given)

    @property
    def node_pools(self) -> dict[str, NodePool]:
        return self.karpenter.pools

    def is_karpenters(self, group: str) -> bool:
        members = self.at_start.get(group)
        return group in self.node_pools or bool(members and NODE_POOL in members[0].labels)

    def shows_autoscaler(self, group: Group) -> bool:
        """Whether the snapshot or the settings say that something scales it. Otherwise that is only assumed."""
        return group.bounds_from is not Source.DEFAULT or self.is_karpenters(group.name) or is_in_sight(self.cluster)

    def overlaid(self, quote: Quote, labels: Mapping[str, str]) -> Quote:
        """As a NodeOverlay prices a node with these labels."""
        if NODE_POOL not in labels or not (overlay := self.karpenter.price_overlay(labels)):
            return quote
        if not karpenter_settings(self.cluster).node_overlay:
            return quote
        said = f"NodeOverlay {overlay.name} sets the price of the nodes that it matches."
        return Quote(overlay.adjusted(quote.price), "NodeOverlay", (*quote.assumptions, said))

    def rate(self, group: str, labels: Mapping[str, str]) -> float | None:
        """What `price_of` would give for a new node of an instance type."""
        if (own := self._own_prices.get(group)) is not None:
            return own
        return self.overlaid(
            self.prices.of_type(labels[INSTANCE_TYPE], labels.get(CAPACITY_TYPE) == SPOT), labels
        ).price

    @cached_property
    def at_start(self) -> dict[str, list[Node]]:
        """Each group's members in the snapshot, the most typical first."""
        nodes = [node for node in self.cluster.snapshot.objects.get("Node", ()) if isinstance(node, Node)]
        return {name: most_usual_first(members) for name, members in sorted(grouped(nodes, self.group_of).items())}

    @cached_property
    def census(self) -> Census:
        return Census(self.cluster, self.group_of)

    @cached_property
    def of_mixed_sizes(self) -> set[str]:
        """The groups whose members in the snapshot differ in size."""
        return {name for name, nodes in self.at_start.items() if len(set(map(size_of, nodes))) > 1}

    @cached_property
    def _zones_at_start(self) -> dict[str, set[str]]:
        return {name: {node.zone for node in nodes} for name, nodes in self.at_start.items()}

    def backoff(self, group: str, zone: str) -> str:
        """Why Cluster Autoscaler has stopped asking for such nodes; empty if it has not."""
        reasons = self._bounds[group].backoff if group in self._bounds else {}
        return reasons.get(zone) or reasons.get("", "")

    @cached_property
    def unmatched(self) -> dict[str, Bounds]:
        """Groups of the autoscaler's status to which no node belongs, and of which nothing gives a template."""
        if not autoscaler_entries(self.cluster):
            return {}
        described = {name for name, spec in self.specs.items() if spec.instance_type}
        known = {*self.at_start, *self.origins.given, *described}
        return {name: bounds for name, bounds in self._bounds.items() if bounds.entries and name not in known}

    @property
    def without_node_pool(self) -> list[str]:
        """The groups of Karpenter's nodes of which neither a NodePool nor the scenario gives the limits."""
        unreadable = (name for kind, name in self.karpenter.unreadable if kind == "NodePool")
        bounded = {*self.node_pools, *unreadable, *(name for name, spec in self.specs.items() if spec.max is not None)}
        return [name for name, nodes in self.at_start.items() if name not in bounded and any(map(is_karpenters, nodes))]

    def warnings(self) -> list[str]:
        return [
            f"No node is known to belong to {', '.join(entry.name for entry in bounds.entries)} of Cluster "
            f"Autoscaler's status, so group {name} cannot grow. Under nodeGroups, give it a selector, an instanceType "
            "or a template."
            for name, bounds in self.unmatched.items()
        ]

    def assumptions(self, nodes: Iterable[Node]) -> list[str]:
        """What the prices and sizes of these nodes rest on."""
        found, estimated, unpriced = dict[str, None](), set[str](), set[str]()
        priced = False
        for node in nodes:
            quote = self.quote(node)
            found |= dict.fromkeys(quote.assumptions)
            priced |= quote.price is not None
            if quote.price is None:
                unpriced.add(self.group_of(node))
            if ESTIMATED in node.metadata.annotations:
                estimated.add(node.instance_type)
            if DEFAULT_DISK in node.metadata.annotations:
                found[
                    f"Nothing shows the disk of group {self.group_of(node)}, so new nodes get the cloud's default."
                ] = None
        live = {(kind, each.name) for kind in POOL_KINDS for each in self.cluster.snapshot.objects.get(kind, ())}
        if replaced := [f"{each.kind} {each.name}" for each in self._given if (each.kind, each.name) in live]:
            found[f"What nodePools gives takes the place of the snapshot's {listed(replaced)}."] = None
        if estimated:
            found[f"The allocatable CPU, memory and pods of {', '.join(sorted(estimated))} are estimates."] = None
        if priced and unpriced:
            found[f"The total cost is unknown, because nodes of {', '.join(sorted(unpriced))} have no price."] = None
        return list(found)

    @property
    def _bounds(self) -> dict[str, Bounds]:
        return _bounds_now(self.cluster, self)

    def _dead_zones(self, zones: set[str]) -> set[str]:
        """Removing its failed nodes does not bring a zone back."""
        living, down = {""}, set[str]()
        for each in (each for alike in self.census.groups.values() for each in alike):
            (down if each.is_down else living).add(each.zone)
        if emptied := zones - living - down:
            gone = [e.before for e in self.cluster.log if isinstance(e, Change) and e.after is None]
            were_up = {node.zone for node in gone if isinstance(node, Node) and not node.is_down}
            down |= emptied - were_up
        return down - living

    def _group(self, name: str, members: Alike, all_zones: set[str], dead: set[str]) -> Group:
        spec, bounds = self.specs.get(name) or GroupSpec(name), self._bounds.get(name, Bounds())
        given, pool = self.origins.given.get(name), self.node_pools.get(name)
        known = {each.zone for each in members}.union(self._zones_at_start.get(name, ()))
        anywhere, size = all_zones - {""} or {""}, sum(map(len, members.values()))
        zones = known | ({given.zone} if given and given.zone else set())
        zones |= bounds.by_zone.keys()
        if spec.zones:
            zones = set(spec.zones)
        elif pool:
            zones = self._zones_of(pool, anywhere)
        elif not zones:
            zones = anywhere
        high = max(bounds.max, spec.min or 0) if spec.max is None else spec.max
        low = min(bounds.min, high) if spec.min is None else spec.min
        source = bounds.source if spec.min is None and spec.max is None else Source.SCENARIO
        # A bound that the scenario widens is widened in every zone.
        by_zone = {
            zone: (0 if low < bounds.min else least, high if high > bounds.max else most)
            for zone, (least, most) in bounds.by_zone.items()
        }
        return Group(
            name, low, high, tuple(sorted(zones - dead)), size, tuple(sorted(zones & dead)), source,
            tuple(entry.name for entry in bounds.entries), bool(known or given or pool or spec.instance_type), by_zone,
        )  # fmt: skip

    def _zones_of(self, pool: NodePool, known: set[str]) -> set[str]:
        """Those of its node class's subnets, or else all that are known or that it names."""
        allowed, node_class = pool.requirements.get(ZONE, ANY), self.karpenter.class_of(pool)
        subnets = {each.zone for each in node_class.status.subnets if each.zone} if node_class else set()
        return {zone for zone in subnets or {*known, *(allowed.only or ())} if allowed.accepts(zone or None)}

    def _check(self, spec: GroupSpec) -> None:
        if spec.instance_type:
            self.instance_type(spec.instance_type)
        if spec.min is not None and spec.max is None:
            known = self._bounds.get(spec.name, Bounds())
            if spec.min > known.max and known.source is not Source.NOT_AUTOSCALED:
                problem = f"min {spec.min} is above its max of {known.max} ({known.source})"
                raise InputError(problem, field="min", fix="Lower min, or give a higher max.")
        if not (spec.optional or spec.instance_type or spec.template or spec.name in self.at_start):
            names = {*self.at_start, *self.node_pools, *self.origins.given, *self._bounds}
            if spec.name not in names:
                fix = f"{suggestion(spec.name, names, 'Groups')} A new group needs a template or an instanceType."
                raise InputError("no node belongs to it", field="name", fix=fix.strip())


@cached_on("NodePool", "MachineDeployment", "ConfigMap", "Deployment")
def _bounds_now(cluster: Cluster, fleet: Fleet) -> dict[str, Bounds]:
    return bounds_in(cluster, fleet.at_start, fleet.node_pools)
