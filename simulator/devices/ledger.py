"""Who holds which devices.

A pod holds its allocations for as long as it is on its node and has not finished. So devices are freed however the pod
leaves, and held again when a fork takes that back, with no claim to keep in step.
"""

from __future__ import annotations

from collections import Counter as Tally
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import msgspec

from simulator.cluster import Cluster
from simulator.devices.allocator import Usage
from simulator.devices.candidates import Amounts
from simulator.devices.inventory import Reach, inventory_of
from simulator.devices.pools import Counter, DeviceId
from simulator.kube.devices import DeviceToleration, ResourceClaim
from simulator.kube.meta import KubeObject
from simulator.kube.pod import Pod
from simulator.kube.selectors import NodeSelector

_Entry = TypeVar("_Entry")


class Share(msgspec.Struct, frozen=True, gc=False):
    device: DeviceId
    amounts: Amounts | None = None
    """None for the whole device."""
    is_admin: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()


class Allocation(msgspec.Struct, frozen=True, eq=False, gc=False):
    claim: str
    """The key of the ResourceClaim. Empty for one that the run made for a single pod."""
    shares: tuple[Share, ...]
    node: str = ""
    selectors: tuple[NodeSelector, ...] = ()
    """A pod that uses it must be on `node`, if there is one, and match all of these."""


Tenancy = tuple[str, int, str]
"""A pod's key, serial and node."""


def tenancy(pod: Pod) -> Tenancy:
    return pod.key, pod.serial, pod.node


@dataclass(slots=True, eq=False)
class _Stuck:
    """What a pod held when it was deleted on an unreachable node."""

    allocations: tuple[Allocation, ...]
    lasts: Callable[[], bool]
    is_held: bool = False


class Ledger:
    def __init__(
        self, cluster: Cluster, held: dict[Tenancy, tuple[Allocation, ...]], kept: Iterable[Allocation]
    ) -> None:
        """`kept` are allocations that no pod of the snapshot accounts for. They last while their claims do."""
        self._cluster, self.inventory = cluster, inventory_of(cluster)
        self._held, self._kept = dict(held), {each.claim: each for each in kept}
        self.users = Tally[Allocation]()
        self._of_claim: dict[str, list[Allocation]] = {}
        self._taken: dict[DeviceId, int] = {}
        self._shares: dict[DeviceId, list[Amounts]] = {}
        self._usage: dict[str, tuple[Reach, Usage]] = {}
        self._stuck: dict[str, list[_Stuck]] = {}
        self.stuck = Tally[Allocation]()
        """How many of the `users` are stuck terminating."""
        for key in self._kept:
            self._claim_changed(None, cluster.get(ResourceClaim, key))
        for pod in filter(None, (cluster.pods.get(key) for key, _, _ in held)):
            self.count(pod, cluster.row_of(pod), 1)
        cluster.keep_up(self, only_room=True)
        cluster.watch("ResourceClaim", self._claim_changed)
        cluster.watch("Node", self._node_changed)

    def count(self, pod: Pod, row: int, by: int) -> None:
        if pod.node and (allocations := self._held.get(tenancy(pod))) and not pod.finished:
            self._use(allocations, by)

    def held_by(self, pod: Pod) -> tuple[Allocation, ...]:
        return self._held.get(tenancy(pod), ())

    def of_claim(self, key: str) -> Allocation | None:
        found = self._of_claim.get(key)
        return found[0] if found else None

    def grant(self, pod: Pod, allocations: tuple[Allocation, ...]) -> None:
        """To a pod that is on its node, in place of what it held there."""
        self._cluster.on_revert(partial(self._replace, tenancy(pod), self.held_by(pod)))
        self._replace(tenancy(pod), allocations)

    def keep_for(self, deleted: Pod, is_stuck: Callable[[], bool]) -> None:
        """Its claims stay allocated for as long as its node keeps it terminating."""
        stuck, on_node = _Stuck(self.held_by(deleted), is_stuck), self._stuck.setdefault(deleted.node, [])
        on_node.append(stuck)
        self._hold(stuck, is_stuck())
        self._cluster.on_revert(lambda: self._hold(on_node.pop(), False))

    def usage(self, node: str, reach: Reach) -> Usage:
        known = self._usage.get(node)
        if known is None or known[0] is not reach:
            known = self._usage[node] = reach, self._measure(reach)
        return known[1]

    def is_in_use(self, device: DeviceId) -> bool:
        return bool(self._taken.get(device) or self._shares.get(device))

    def _measure(self, reach: Reach) -> Usage:
        is_taken, parts_of, shares = self._taken.get, self._shares.get, []
        taken = [position for position, device in enumerate(reach.devices) if is_taken(device.id)]
        counters: dict[tuple[int, Counter], int] = {}
        for position, device in enumerate(reach.devices) if self._shares else ():
            if not (parts := parts_of(device.id)) or is_taken(device.id):
                continue
            if device.is_shared:
                totals = Tally[str]()
                for amounts in parts:
                    totals.update(dict(amounts))
                shares.append((position, tuple(sorted(totals.items()))))
            else:
                taken.append(position)
        for number, pool in enumerate(reach.pools):
            for device in pool.devices if pool.counters else ():  # those that only other nodes reach count too
                for counter, amount in device.consumes if self.is_in_use(device.id) else ():
                    counters[number, counter] = counters.get((number, counter), 0) + amount
        return Usage(frozenset(taken), tuple(shares), tuple(sorted(counters.items())))

    def _replace(self, key: Tenancy, allocations: tuple[Allocation, ...]) -> None:
        self._use(allocations, 1)
        self._use(self._held.pop(key, ()), -1)
        if allocations:
            self._held[key] = allocations

    def _claim_changed(self, old: KubeObject | None, new: KubeObject | None) -> None:
        for claim, by in ((new, 1), (old, -1)):
            if isinstance(claim, ResourceClaim) and claim.status.allocation and claim.key in self._kept:
                self._use((self._kept[claim.key],), by)

    def _node_changed(self, old: KubeObject | None, new: KubeObject | None) -> None:
        for stuck in self._stuck.get(node.name, ()) if (node := new or old) else ():
            self._hold(stuck, stuck.lasts())

    def _hold(self, stuck: _Stuck, is_held: bool) -> None:
        if by := is_held - stuck.is_held:
            stuck.is_held = is_held
            self._use(stuck.allocations, by)
            self.stuck.update(dict.fromkeys(stuck.allocations, by))

    def _use(self, allocations: tuple[Allocation, ...], by: int) -> None:
        for allocation in allocations:
            users = self.users[allocation] = self.users.get(allocation, 0) + by
            if users == (by > 0):  # the first has come, or the last has gone
                self._book(allocation, by)
            if not users:
                del self.users[allocation]

    def _book(self, allocation: Allocation, by: int) -> None:
        if allocation.claim:
            _enter(self._of_claim.setdefault(allocation.claim, []), allocation, by)
        for share in allocation.shares:
            if share.is_admin:
                continue
            if share.amounts is None:
                self._taken[share.device] = self._taken.get(share.device, 0) + by
            else:
                _enter(self._shares.setdefault(share.device, []), share.amounts, by)
        for key in {each.device[:2] for each in allocation.shares}:
            if pool := self.inventory.pools.get(key):
                self.inventory.touch(pool)
                for node in list(self._usage) if pool.is_remote else pool.nodes:
                    self._usage.pop(node, None)


def _enter(entries: list[_Entry], entry: _Entry, by: int) -> None:
    if by > 0:
        entries.append(entry)
    else:
        entries.remove(entry)
