"""The devices that each node can reach, kept up to date as slices and nodes come and go."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property, partial

from simulator.cluster import Cluster, cached_on
from simulator.devices.cel.selector import selector_for
from simulator.devices.features import features_of
from simulator.devices.pools import Device, Pool, PoolId
from simulator.kube.devices import DeviceClass, DeviceTaint, DeviceTaintRule, ResourceSlice, expressions
from simulator.kube.meta import KubeObject
from simulator.kube.node import Node

_CHANGES_KEPT = 16384


class _Frame:
    """Stands for the nodes whose devices differ at most in the values of their attributes."""

    def __init__(self, devices: list[Device]) -> None:
        self._names = [(position, name) for position, each in enumerate(devices) for name in each.facts.attributes]
        self._read: dict[frozenset[str] | None, list[tuple[int, str]]] = {None: self._names}
        self._layouts: dict[Hashable, object] = {}

    def layout(self, devices: list[Device], attributes: frozenset[str] | None) -> object:
        if attributes is not None and attributes not in self._read:
            self._read[attributes] = [each for each in self._names if each[1].rpartition("/")[2] in attributes]
        values = [devices[position].facts.attributes[name] for position, name in self._read[attributes]]
        return self._layouts.setdefault((attributes, *values), object())


class Reach:
    """One node's devices, in the order in which the scheduler tries them."""

    def __init__(self, pools: list[Pool], node: Node, frames: dict[Hashable, _Frame]) -> None:
        ordered = sorted(pools, key=lambda pool: (pool.waits_to_bind, pool.id))
        self.devices = [each for pool in ordered for each in pool.devices if each.is_reached_by(node)]
        self.pools = list(dict.fromkeys(each.pool for each in self.devices))
        self._frames, self._layouts = frames, dict[frozenset[str] | None, object]()

    def layout(self, attributes: frozenset[str] | None) -> object:
        """The same for nodes whose devices are alike, to a claim that reads only these attributes."""
        if attributes not in self._layouts:
            self._layouts[attributes] = self._frame.layout(self.devices, attributes)
        return self._layouts[attributes]

    @cached_property
    def _frame(self) -> _Frame:
        pools = [(each.id[0], each.is_complete, each.is_valid, *each.counters.items()) for each in self.pools]
        devices = [
            (self.pools.index(d.pool), d.pool.slices.index(d.slice), d.capacity, d.is_shared, d.taints, d.consumes,
             *d.facts.attributes)
            for d in self.devices
        ]  # fmt: skip
        key = (*pools, *devices)
        return self._frames.get(key) or self._frames.setdefault(key, _Frame(self.devices))


class Inventory:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._features = cluster, features_of(cluster)
        self._slices: dict[PoolId, dict[str, ResourceSlice]] = {}
        self._frames: dict[Hashable, _Frame] = {}
        for each in cluster.all(ResourceSlice):
            self._slices.setdefault(_pool_of(each), {})[each.name] = each
        self._start_over()
        cluster.watch("ResourceSlice", self._slice_changed)
        cluster.watch("Node", self._node_changed)
        for kind in ("DeviceTaintRule", "DeviceClass"):
            cluster.watch(kind, lambda old, new: self._start_over())

    def _start_over(self) -> None:
        self.pools: dict[PoolId, Pool] = {}
        self._named_in: dict[str, set[PoolId]] = {}
        self.spanning: dict[PoolId, Pool] = {}
        """The pools that are not one node's own."""
        self._reaches: dict[str, Reach] = {}
        self.changes: list[str | Pool] = []
        """Nodes and remote pools whose devices or their use changed. A new list means that everything did."""
        self._rules = self._cluster.all(DeviceTaintRule) if self._features.taint_rules else []
        for pool in self._slices:
            self._gather(pool)

    def reach(self, node: str) -> Reach:
        found = self._reaches.get(node)
        if found is None:
            remote = {key for key, pool in self.spanning.items() if pool.is_remote}
            pools = [self.pools[each] for each in remote.union(self._named_in.get(node, ()))]
            found = self._reaches[node] = Reach(pools, self._cluster.nodes[node], self._frames)
        return found

    def local_pools(self, node: str) -> list[Pool]:
        """Those that come and go with the node."""
        return [self.pools[each] for each in sorted(self._named_in.get(node, ())) if self.pools[each].is_local]

    def touch(self, pool: Pool) -> None:
        if len(self.changes) >= _CHANGES_KEPT:
            self.changes = []
        self.changes += [pool] if pool.is_remote else pool.nodes

    def _slice_changed(self, old: KubeObject | None, new: KubeObject | None) -> None:
        if isinstance(old, ResourceSlice):
            del self._slices[_pool_of(old)][old.name]
            self._gather(_pool_of(old))
        if isinstance(new, ResourceSlice):
            self._slices.setdefault(_pool_of(new), {})[new.name] = new
            self._gather(_pool_of(new))

    def _node_changed(self, old: KubeObject | None, new: KubeObject | None) -> None:
        for node in filter(None, (old, new)):
            self._reaches.pop(node.name, None)
            self.changes.append(node.name)

    def _gather(self, key: PoolId) -> None:
        if old := self.pools.pop(key, None):
            self.spanning.pop(key, None)
            for node in old.nodes:
                self._named_in[node].discard(key)
            self._forget(old)
        if slices := self._slices[key]:
            new = self.pools[key] = Pool(slices.values(), self._features, self._ruled if self._rules else None)
            if not new.is_local:
                self.spanning[key] = new
            for node in new.nodes:
                self._named_in.setdefault(node, set()).add(key)
            self._forget(new)

    def _forget(self, pool: Pool) -> None:
        if pool.is_remote:
            self._reaches, self.changes = {}, []
        for node in pool.nodes:
            self._reaches.pop(node, None)
        self.touch(pool)

    def _ruled(self, device: Device) -> Iterator[DeviceTaint]:
        return (rule.spec.taint for rule in filter(partial(self._is_tainted_by, device), self._rules))

    def _is_tainted_by(self, device: Device, rule: DeviceTaintRule) -> bool:
        if (wanted := rule.spec.device_selector) is None:
            return False
        named, selectors = (wanted.driver, wanted.pool, wanted.device), wanted.selectors
        if any(name not in ("", own) for name, own in zip(named, device.id, strict=True)):
            return False
        if wanted.device_class_name:
            if (device_class := self._cluster.get(DeviceClass, wanted.device_class_name)) is None:
                return False
            selectors += device_class.spec.selectors
        return all(
            each.judge(device.view(each.attributes)) is True for each in map(selector_for, expressions(selectors))
        )


def _pool_of(each: ResourceSlice) -> PoolId:
    return each.spec.driver, each.spec.pool.name


@cached_on()
def inventory_of(cluster: Cluster) -> Inventory:
    return Inventory(cluster)
