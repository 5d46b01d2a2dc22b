"""How many devices a node has and how many are allocated, with the partitions of one card counted as that card."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from simulator.cluster import Cluster
from simulator.devices.allocator import Aborted, Usage
from simulator.devices.holding import ledger_of, uses_devices
from simulator.devices.pools import Counter, Device, Pool
from simulator.devices.verdicts import verdicts_for
from simulator.devices.wants import claims_on
from simulator.kube.devices import is_gpu_driver
from simulator.kube.pod import Pod
from simulator.kube.shape import Shape


class DeviceUse(NamedTuple):
    total: int
    allocated: float
    """A card that is partly allocated counts by the counter of which most is used."""


def _worth(pool: Pool, devices: Iterable[Device]) -> float:
    whole = 0
    used: dict[Counter, int] = {}
    cards: dict[str, float] = {}
    for device in devices:
        whole += not device.consumes
        for counter, amount in device.consumes:
            used[counter] = used.get(counter, 0) + amount
    for counter, amount in used.items():
        cards[counter.set] = max(cards.get(counter.set, 0), amount / (pool.counters.get(counter) or 1))
    return whole + sum(min(1, share) for share in cards.values())


def pool_use(cluster: Cluster, pool: Pool) -> DeviceUse:
    is_in_use = ledger_of(cluster).is_in_use
    in_use = [each for each in pool.devices if is_in_use(each.id)]
    return DeviceUse(pool.size, _worth(pool, in_use) if in_use else 0)


def by_driver(cluster: Cluster, pools: Iterable[Pool]) -> dict[str, DeviceUse]:
    found: dict[str, DeviceUse] = {}
    for pool in sorted(pools, key=lambda each: each.id):
        before, own = found.get(pool.id[0], DeviceUse(0, 0)), pool_use(cluster, pool)
        found[pool.id[0]] = DeviceUse(before.total + own.total, round(before.allocated + own.allocated, 3))
    return {driver: use for driver, use in found.items() if use.total}


def local_pools(cluster: Cluster, node: str) -> list[Pool]:
    return ledger_of(cluster).inventory.local_pools(node) if cluster.count("ResourceSlice") else []


def devices_on(cluster: Cluster, node: str) -> dict[str, DeviceUse]:
    """By driver. Devices that other nodes reach too are left out."""
    return by_driver(cluster, local_pools(cluster, node))


def main_devices(devices: dict[str, DeviceUse]) -> DeviceUse:
    """Where there is room for only one figure: the GPUs, or else those of the first driver."""
    return devices[max(devices, key=is_gpu_driver)] if devices else DeviceUse(0, 0)


def all_devices(cluster: Cluster) -> dict[str, DeviceUse]:
    return by_driver(cluster, ledger_of(cluster).inventory.pools.values()) if cluster.count("ResourceSlice") else {}


def _count_by_driver(pools: list[Pool], is_counted: Callable[[Device], bool]) -> dict[str, float]:
    found: dict[str, float] = {}
    for pool in pools:
        if worth := _worth(pool, filter(is_counted, pool.devices)):
            found[pool.id[0]] = found.get(pool.id[0], 0) + worth
    return found


def held_by(cluster: Cluster, pod: Pod) -> dict[str, float]:
    """How many of its node's own devices a pod holds, by driver."""
    if not (pod.node and uses_devices(cluster, pod.shape)):
        return {}
    held = {share.device for each in ledger_of(cluster).held_by(pod) for share in each.shares if not share.is_admin}
    return _count_by_driver(local_pools(cluster, pod.node), lambda device: device.id in held)


def wanted_on(cluster: Cluster, shape: Shape, node: str) -> dict[str, float]:
    """How many a pod would take there if none were held, by driver. Claims that it shares with others are left out."""
    claims = claims_on(cluster, shape, node) if uses_devices(cluster, shape) else ()
    if not (own := [each for each in claims if not each.key] if isinstance(claims, tuple) else []):
        return {}
    ledger = ledger_of(cluster)
    picks, devices = (
        verdicts_for(cluster, ledger, own).allocator(node).allocate(Usage()),
        ledger.inventory.reach(node).devices,
    )
    found: dict[str, float] = {}
    for pick in () if picks is None or isinstance(picks, Aborted) else picks:
        device = devices[pick.position]
        part = max((n / (dict(device.capacity)[name].milli or 1) for name, n in pick.amounts), default=1)
        if device.pool.is_local and not pick.option.is_admin:
            found[device.id[0]] = found.get(device.id[0], 0) + part * _worth(device.pool, [device])
    return found


def largest_share(cluster: Cluster, node: str, devices: dict[str, float]) -> float:
    """Of the node's devices of any one driver."""
    totals = devices_on(cluster, node) if devices else {}
    return max((count / totals[driver].total for driver, count in devices.items() if driver in totals), default=0)
