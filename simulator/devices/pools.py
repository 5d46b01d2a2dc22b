"""Devices, and the pools that their slices make up."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from simulator.devices.cel.selector import DeviceView
from simulator.devices.features import Features
from simulator.kube.devices import Amount, Attribute, Consumption, DeviceTaint, ListedDevice, Placed, ResourceSlice
from simulator.kube.node import Node
from simulator.kube.selectors import NodeSelector, Selector

PoolId = tuple[str, str]
"""Driver and name."""
DeviceId = tuple[str, str, str]
"""Driver, pool and name."""


class Counter(NamedTuple):
    set: str
    name: str


class Device:
    __slots__ = ("capacity", "consumes", "facts", "id", "is_shared", "place", "pool", "slice", "taints")

    def __init__(self, listed: ListedDevice, owner: ResourceSlice, pool: Pool, features: Features) -> None:
        facts = self.facts = listed.facts
        self.pool, self.id = pool, (*pool.id, listed.name)
        self.slice = owner
        self.place: Placed = facts if owner.spec.per_device_node_selection else owner.spec
        self.is_shared = facts.allow_multiple_allocations and features.shares
        self.taints = facts.taints if features.taints else ()
        self.capacity = tuple([(k, v if isinstance(v, Amount) else Amount(v)) for k, v in facts.capacity.items()])
        self.consumes = _consumed(facts.consumes_counters) if facts.consumes_counters else ()

    def view(self, names: frozenset[str] | None = None) -> DeviceView:
        """With only the attributes of these names, so that a serial number does not make every device different."""
        attributes = self.facts.attributes.items() if names is None or names else ()
        kept = [each for each in attributes if names is None or each[0].rpartition("/")[2] in names]
        return DeviceView(self.id[0], tuple(kept), self.capacity, self.is_shared)

    def attribute(self, qualified: str) -> Attribute | None:
        domain, _, name = qualified.rpartition("/")
        attributes = self.facts.attributes
        return attributes.get(qualified) or (attributes.get(name) if domain == self.id[0] else None)

    def is_reached_by(self, node: Node) -> bool:
        place = self.place
        if place.node_name or place.node_selector is None:
            return place.node_name == node.name or place.all_nodes
        return _selects(place.node_selector, node)


def _consumed(sets: Iterable[Consumption]) -> tuple[tuple[Counter, int], ...]:
    return tuple((Counter(each.counter_set, name), n.milli) for each in sets for name, n in each.counters.items())


def _selects(selector: NodeSelector, node: Node) -> bool:
    return any(
        Selector(term.match_expressions).matches(node.labels)
        and all(field.accepts(node.name) for field in term.match_fields)
        for term in selector.node_selector_terms
        if term.match_expressions or term.match_fields
    )


class Pool:
    """The newest generation of one pool's slices."""

    def __init__(
        self,
        slices: Collection[ResourceSlice],
        features: Features,
        ruled: Callable[[Device], Iterable[DeviceTaint]] | None,
    ) -> None:
        """`ruled` gives the taints that rules put on a device, if there are any rules."""
        newest = max(each.spec.pool.generation for each in slices)
        self.slices = sorted((each for each in slices if each.spec.pool.generation == newest), key=lambda s: s.name)
        first = self.slices[0].spec
        self.id: PoolId = first.driver, first.pool.name
        self.is_complete = len(self.slices) == first.pool.resource_slice_count
        self.counters = {
            Counter(each.name, name): amount.milli
            for owner in self.slices
            for each in owner.spec.shared_counters
            for name, amount in each.counters.items()
        }
        listed = [Device(each, owner, self, features) for owner in self.slices for each in owner.spec.devices]
        self.devices = [each for each in listed if _is_understood(each, features)]
        if ruled:
            for device in self.devices:
                device.taints += tuple(ruled(device))
        self.is_valid = len({each.id for each in listed}) == len(listed) and all(
            counter in self.counters for each in self.devices for counter, _ in each.consumes
        )
        self.waits_to_bind = any(each.facts.binding_conditions for each in self.devices)
        self.nodes = {each.place.node_name for each in listed} - {""}
        """Those that it names."""
        self.is_remote = any(not each.place.node_name for each in listed)
        """Whether nodes that it does not name may reach a device of it."""

    @property
    def size(self) -> int:
        """The partitions of one card count as that card."""
        parts = [each for each in self.devices if each.consumes]
        return len(self.devices) - len(parts) + len({counter.set for each in parts for counter, _ in each.consumes})

    @property
    def is_local(self) -> bool:
        return len(self.nodes) == 1 and not self.is_remote


def _is_understood(device: Device, features: Features) -> bool:
    """The scheduler passes over a device that needs a feature which is off."""
    is_partition = device.consumes or device.place is device.facts
    return (features.partitions or not is_partition) and (
        features.binding_conditions or not device.facts.binding_conditions
    )
