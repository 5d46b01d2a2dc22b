"""All that one NodePool can launch, as columns: a row for each instance type, zone and kind of capacity."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.cluster import Cluster, Ints, Mask, Rows, cached_on
from simulator.cluster.columns import LabelColumn
from simulator.controllers.workloads.daemons import daemon_sets, pods_to_copy
from simulator.engine.simulation import Simulation
from simulator.kube.karpenter import CAPACITY_TYPE, CAPACITY_TYPES, ON_DEMAND, RESERVED, SPOT, NodePool, Reservation
from simulator.kube.meta import Meta
from simulator.kube.node import ARCH, INSTANCE_TYPE, OS, REGION, WINDOWS_BUILD, ZONE
from simulator.kube.quantity import PODS
from simulator.kube.requirements import ANY, Requirements, Values, requirements_of
from simulator.kube.shape import Shape
from simulator.kube.taints import repelling
from simulator.nodegroups.autoscaler_flags import KarpenterSettings, karpenter_settings
from simulator.nodegroups.clouds import CLOUDS, cloud_of
from simulator.nodegroups.fleet import Group
from simulator.nodegroups.instance_type import InstanceType
from simulator.nodegroups.instances import TYPE_LABELS, built_in_types
from simulator.nodegroups.limits import GPUS, measures
from simulator.nodegroups.node_pools import POOL_KINDS
from simulator.nodegroups.offerings import Offering, worth
from simulator.nodegroups.slices import gpus_of
from simulator.nodegroups.specs import GroupSpec
from simulator.nodegroups.templates import Template

Floats = NDArray[np.float64]
RESERVATION = "karpenter.k8s.aws/capacity-reservation-id"
_WELL_KNOWN = (
    *(OS, ARCH, ZONE, REGION, INSTANCE_TYPE, WINDOWS_BUILD, "karpenter.sh/"),
    *(key for cloud in CLOUDS for key in cloud.well_known_labels),
)
# A reservation is paid for already. Spot with no known rate is priced as on-demand, and never costs more.
_SHARE_IF_RESERVED, _SHARE_IF_SPOT = 1e-7, 0.999


class Choice(NamedTuple):
    template: Template
    """Of its instance type."""
    labels: dict[str, str]
    price: float | None
    kind: InstanceType | None = None
    """None for a copy of a node."""
    reservation: Reservation | None = None


class Catalog:
    def __init__(self, sim: Simulation, name: str, zones: tuple[str, ...], settings: KarpenterSettings) -> None:
        self._sim, self.name, self._spec = sim, name, sim.fleet.specs.get(name) or GroupSpec(name)
        self.pool = sim.fleet.node_pools.get(name) or NodePool(metadata=Meta(name))
        self._copies = name not in sim.fleet.node_pools or bool(self._spec.template)
        self.requirements = self._requirements()
        self.choices = list(self._copied(zones) if self._copies else self._of_types(zones, settings))
        self.taints = self.choices[0].template.taints if self.choices else self.pool.claim.taints
        self.min_values = {each.key: each.min_values for each in self.pool.claim.requirements if each.min_values > 1}
        self._prefixes = tuple({_fact_prefix(each) for each in self.choices} - {""})
        keys = {key for each in self.choices for key in each.labels}
        self._keys = {key for key in keys if self._copies or key.startswith(_WELL_KNOWN)}
        self._columns: dict[str, LabelColumn] = {}
        self._meeting: dict[tuple[str, Values], Mask] = {}
        self._domains: dict[str, list[str]] = {}
        self._room: dict[str, Ints] = {}
        self._measures: dict[str, Floats] = {}
        allowed = np.ones(len(self.choices), np.bool_)
        for key in filter(self.defines, self.requirements):
            allowed &= self.meeting(key, self.requirements[key])
        self.rows: Rows = np.flatnonzero(allowed)
        """Those that meet the NodePool's requirements."""

    def defines(self, key: str) -> bool:
        """Whether the offering decides this label. Any other takes what value the NodePool and the pods leave."""
        return key in self._keys or key.startswith(self._prefixes)

    def column(self, key: str) -> LabelColumn:
        if key not in self._columns:
            self._columns[key] = LabelColumn([each.labels.get(key) for each in self.choices])
        return self._columns[key]

    def values(self, key: str, rows: Rows) -> list[str]:
        column = self.column(key)
        return sorted(filter(None, (column.values[code] for code in np.bincount(column.codes[rows]).nonzero()[0])))

    def domains(self, key: str) -> list[str]:
        """The values that a node of the NodePool can have."""
        if key not in self._domains:
            own = self.values(key, self.rows) if self.defines(key) else self.requirements.get(key, ANY).only
            self._domains[key] = sorted(own or ())
        return self._domains[key]

    def meeting(self, key: str, values: Values) -> Mask:
        """A fact that is not known of a type is taken to suit, and `unknown_facts` then names it."""
        if (key, values) not in self._meeting:
            column = self.column(key)
            mask = np.array([values.accepts(value) for value in column.values], np.bool_).take(column.codes)
            if key.startswith(self._prefixes):
                mask |= np.array([_is_unknown(each, key) for each in self.choices], np.bool_)
            self._meeting[key, values] = mask
        return self._meeting[key, values]

    def unknown_facts(self, row: int, requirements: Requirements) -> list[str]:
        return sorted(key for key in requirements if _is_unknown(self.choices[row], key))

    def room(self, resource: str) -> Ints:
        """What the DaemonSets leave."""
        if resource not in self._room:
            allocatable = np.array([each.template.allocatable.get(resource, 0) for each in self.choices], np.int64)
            overhead = sum(1 if resource == PODS else each.requests.get(resource, 0) for each in self.daemons)
            self._room[resource] = allocatable - overhead
        return self._room[resource]

    def measure(self, name: str) -> Floats:
        """What each counts for against a limit."""
        if name not in self._measures:
            amounts = (measures(each.template.capacity, each.price).get(name, 0) for each in self.choices)
            if name == GPUS:
                amounts = (gpus_of(self._sim.fleet, each.template.node()) for each in self.choices)
            self._measures[name] = np.fromiter(amounts, np.float64)
        return self._measures[name]

    @cached_property
    def costs(self) -> Floats:
        """The prices that Karpenter compares. An unknown one is infinite."""
        return np.array([comparable_price(self._sim, each.price, each.labels) for each in self.choices], np.float64)

    @cached_property
    def is_reserved(self) -> Mask:
        return self.meeting(CAPACITY_TYPE, Values.just(RESERVED))

    @cached_property
    def rank(self) -> Ints:
        """The lowest is launched. Of equal rank are only those that differ in nothing but zone."""

        def order(each: Choice, cost: float) -> tuple[object, ...]:
            name, size = each.labels.get(INSTANCE_TYPE, ""), each.template.capacity
            has_devices = each.kind is not None and bool(each.kind.gpus or each.kind.facts.get("accelerator-count"))
            guess = listed.price if (listed := built_in_types().get(name)) else worth(size)
            return cost == math.inf, CAPACITY_TYPES.index(each.labels[CAPACITY_TYPE]), has_devices, cost, guess, name

        orders = list(map(order, self.choices, self.costs.tolist()))
        places = {each: place for place, each in enumerate(sorted(set(orders)))}
        return np.array([places[each] for each in orders], np.int64)

    @cached_property
    def daemons(self) -> list[Shape]:
        """Karpenter leaves room for each DaemonSet that might run on any node of the NodePool."""
        sim, known = self._sim, daemon_sets(self._sim)
        like = self._launched(self.choices[0]).like if self.choices else ""
        own = (pod for pod in pods_to_copy(sim.cluster, like) if pod.active and (pod.is_daemon or pod.is_mirror))
        by_pod = {sim.workloads.of(pod): pod.shape for pod in own if sim.workloads.of(pod) not in known}
        # The node affinity of a DaemonSet's pod only names its node.
        return [
            *(each.shape for each in known.values() if self._might_run(each.shape, by_affinity=True)),
            *(shape for shape in by_pod.values() if self._might_run(shape, by_affinity=False)),
        ]

    def offering(self, row: int, requirements: Requirements) -> Offering:
        """With the labels that the requirements call for."""
        choice = self.choices[row]
        made = self._launched(choice)
        unmet = {key: values for key, values in requirements.items() if not values.accepts(made.labels.get(key))}
        made = made.marked({key: value for key, values in unmet.items() if (value := values.sample()) is not None})
        node = made.node()
        return Offering(made, node, self._sim.fleet.price_of(node))

    def _launched(self, choice: Choice) -> Template:
        if choice.kind is None:
            return choice.template
        labels = choice.labels
        made = self._sim.fleet.template(
            self.name, labels.get(ZONE, ""), choice.kind.name, labels[CAPACITY_TYPE] == SPOT
        )
        return made.marked({key: labels[key] for key in (CAPACITY_TYPE, RESERVATION) if key in labels})

    def _might_run(self, daemon: Shape, by_affinity: bool) -> bool:
        required = daemon.node_affinity.required if by_affinity else None
        terms = [term.match_expressions for term in required.node_selector_terms] if required else [()]
        alternatives = (requirements_of(term, daemon.spec.node_selector) for term in terms)
        selected = any(all(map(self._might_have, each.items())) for each in alternatives)
        return selected and not repelling(self.taints, daemon.spec.tolerations)

    def _might_have(self, requirement: tuple[str, Values]) -> bool:
        key, values = requirement
        if key in self.requirements and not self.defines(key):
            return (values & self.requirements[key]).is_possible
        return bool(self.meeting(key, values)[self.rows].any())

    def _requirements(self) -> Requirements:
        """What the scenario says of the group comes before the NodePool."""
        found, spec = dict(self.pool.requirements), self._spec
        if spec.instance_type or spec.template:
            found = {
                key: v
                for key, v in found.items()
                if key not in (ARCH, INSTANCE_TYPE) and not TYPE_LABELS.fullmatch(key)
            }
        if spec.zones:
            found.pop(ZONE, None)
        if spec.spot or spec.template:
            found.pop(CAPACITY_TYPE, None)
        return found | dict(requirements_of(labels=spec.labels))

    def _copied(self, zones: tuple[str, ...]) -> Iterator[Choice]:
        """Without a NodePool, there are only the kinds of node that it has."""
        fleet, members = self._sim.fleet, self._sim.fleet.at_start.get(self.name, [])
        kinds = sorted({(node.instance_type, node.is_spot) for node in members})
        for name, is_spot in [("", False)] if fleet.is_described(self.name) else kinds:
            for zone in zones:
                offering = fleet.offering(self.name, zone, name, is_spot)
                capacity = {CAPACITY_TYPE: SPOT if is_spot or (offering.node.is_spot and not name) else ON_DEMAND}
                made = offering.template.marked(capacity)
                yield Choice(made, made.labels, fleet.price_of(made.node()))

    def _of_types(self, zones: tuple[str, ...], settings: KarpenterSettings) -> Iterator[Choice]:
        fleet, spec = self._sim.fleet, self._spec
        templates, node_class = fleet.origins.of_pool(self.name), fleet.karpenter.class_of(self.pool)
        reservations = node_class.status.capacity_reservations if node_class and settings.reserved_capacity else ()
        allowed = self.requirements.get(CAPACITY_TYPE, ANY)
        capacity_types = [SPOT] if spec.spot else list(filter(allowed.accepts, (SPOT, ON_DEMAND)))
        places: dict[str, dict[str, str]] = {}
        of_the_type = {key: values for key, values in self.requirements.items() if TYPE_LABELS.fullmatch(key)}
        for kind in self._instance_types():
            made = templates.of_type(kind).marked(spec.labels or {}, spec.taints or ())
            is_barred = any(
                key in made.labels and not only.accepts(made.labels[key]) for key, only in of_the_type.items()
            )
            if is_barred or not templates.has_image(made):
                continue
            anywhere = {key: made.labels[key] for key in made.labels.keys() - made.zone_labels.keys()}
            for zone in zones:
                if zone not in places:
                    places[zone] = fleet.origins.in_zone(made, zone).zone_labels
                for capacity_type in capacity_types:
                    labels = anywhere | places[zone] | {CAPACITY_TYPE: capacity_type}
                    yield Choice(made, labels, fleet.rate(self.name, labels), kind)
                for each in reservations:
                    if (each.instance_type, each.availability_zone) == (kind.name, zone) and each.state != "expiring":
                        labels = anywhere | places[zone] | {CAPACITY_TYPE: RESERVED, RESERVATION: each.id}
                        yield Choice(made, labels, fleet.rate(self.name, labels), kind, each)

    def _instance_types(self) -> list[InstanceType]:
        """Of the node class's cloud. Where that is unknown, the built-in ones are those of the nodes' cloud."""
        fleet, cloud = self._sim.fleet, self._sim.fleet.origins.of_pool(self.name).cloud
        if self._spec.instance_type:
            return [fleet.instance_type(self._spec.instance_type)]
        names, arches = (self.requirements.get(key, ANY) for key in (INSTANCE_TYPE, ARCH))
        types = [
            each for each in fleet.instance_types.values() if names.accepts(each.name) and arches.accepts(each.arch)
        ]
        if cloud:
            return [each for each in types if cloud_of(each.name) is cloud]
        in_use = {cloud_of(node.instance_type) for nodes in fleet.at_start.values() for node in nodes} & set(CLOUDS)
        return [
            each for each in types if not in_use or each.name not in built_in_types() or cloud_of(each.name) in in_use
        ]


def catalog_of(sim: Simulation, group: Group) -> Catalog:
    """It includes zones that have failed, since those still count as domains."""
    zones = tuple(sorted((*group.zones, *group.dead_zones)))
    return _catalog(sim.cluster, sim, group.name, zones, karpenter_settings(sim.cluster))


@cached_on(*POOL_KINDS, "DaemonSet")
def _catalog(
    cluster: Cluster, sim: Simulation, name: str, zones: tuple[str, ...], settings: KarpenterSettings
) -> Catalog:
    return Catalog(sim, name, zones, settings)


def comparable_price(sim: Simulation, price: float | None, labels: dict[str, str]) -> float:
    if price is None:
        return math.inf
    if labels.get(CAPACITY_TYPE) == SPOT and sim.fleet.prices.lacks_spot_rate(labels.get(INSTANCE_TYPE, "")):
        return price * _SHARE_IF_SPOT
    return price * _SHARE_IF_RESERVED if labels.get(CAPACITY_TYPE) == RESERVED else price


def _fact_prefix(choice: Choice) -> str:
    return cloud_of(choice.kind.name).fact_prefix(choice.labels) if choice.kind else ""


def _is_unknown(choice: Choice, key: str) -> bool:
    if choice.kind is None or key in choice.labels or not (prefix := _fact_prefix(choice)):
        return False
    return key.startswith(prefix) and key.removeprefix(prefix) not in choice.kind.facts
