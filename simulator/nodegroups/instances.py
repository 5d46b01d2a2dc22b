"""Where instance types come from: a size, a real node or the built-in table."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from simulator.kube.node import Node
from simulator.kube.quantity import CPU, MEMORY, PODS, Amounts, to_amounts
from simulator.nodegroups.clouds import CLOUDS, cloud_of
from simulator.nodegroups.clouds.cloud import Cloud, ListPrice
from simulator.nodegroups.instance_type import GIB, MIB, InstanceType
from simulator.nodegroups.recognition import capacity_of, is_gpu

TYPE_LABELS = re.compile("|".join([r"nvidia\.com/gpu\..*", *(cloud.type_labels.pattern for cloud in CLOUDS)]))
_GPU_FACTS = ("gpu-count", "gpu-manufacturer", "gpu-name", "gpu-memory")


def arch_of(name: str) -> str:
    return "arm64" if any(cloud.arm_type_name.match(name) for cloud in CLOUDS) else "amd64"


def comes_with_type(resource: str) -> bool:
    """Huge pages and other devices are set up for a group, and stay when its type changes."""
    return (
        resource in (CPU, MEMORY, PODS) or is_gpu(resource) or any(c.type_devices.fullmatch(resource) for c in CLOUDS)
    )


def sized(
    name: str, cpu: int, memory: int, max_pods: int = 0, devices: Mapping[str, int] | None = None
) -> InstanceType:
    """With allocatable estimated as its cloud reserves it."""
    cloud, arch = cloud_of(name), arch_of(name)
    room = cloud.allocatable(cpu, memory, max_pods or cloud.max_pods(name, cpu), arch) | dict(devices or {})
    return InstanceType(name, cpu, memory, arch, room, _facts(name, cpu, memory, room), estimated=True)


def observed(node: Node, listed: InstanceType | None = None) -> InstanceType:
    """The type of a real node. `listed` is what is known of that type otherwise."""
    size, name = to_amounts(capacity_of(node)), node.instance_type
    room = {
        r: n for r, n in to_amounts(node.allocatable).items() if comes_with_type(r) and (n or r in (CPU, MEMORY, PODS))
    }
    cpu, memory, prefix = size.get(CPU, 0), size.get(MEMORY, 0), cloud_of(name).fact_prefix(node.labels)
    known = listed or InstanceType(name, cpu, memory, node.arch or arch_of(name), room, _facts(name, cpu, memory, room))
    labels = {key: value for key, value in node.labels.items() if TYPE_LABELS.fullmatch(key)}
    facts = known.facts | {
        key.removeprefix(prefix): value for key, value in labels.items() if prefix and key.startswith(prefix)
    }
    others = {key: value for key, value in labels.items() if "/instance-" not in key and "/sku-" not in key}
    devices = {r: n for r, n in known.allocatable.items() if r not in (CPU, MEMORY, PODS)}  # its plugin may be starting
    return replace(known, allocatable=devices | room, facts=facts, labels=others, estimated=False)


def _facts(name: str, cpu: int, memory: int, room: Amounts) -> dict[str, str]:
    facts = cloud_of(name).facts(name) | {"cpu": str(cpu // 1000), "memory": str(memory // MIB)}
    gpu = next((resource for resource in room if is_gpu(resource)), None)
    if gpu is None:
        return facts | dict.fromkeys(_GPU_FACTS, "")
    return facts | {"gpu-count": str(room[gpu]), "gpu-manufacturer": gpu.partition(".")[0]}


@cache
def _list_prices(cloud: Cloud) -> dict[str, ListPrice]:
    return {each.name: each for each in cloud.list_prices()}


def list_price(name: str) -> ListPrice | None:
    return _list_prices(cloud_of(name)).get(name)


@cache
def built_in_types() -> dict[str, InstanceType]:
    """Current types at list prices, for when the user gives none."""
    found = {}
    for each in (each for cloud in CLOUDS for each in _list_prices(cloud).values()):
        made = sized(each.name, each.cpus * 1000, int(each.gib * GIB), each.max_pods, each.devices)
        found[each.name] = replace(
            made, facts=made.facts | dict(each.facts), price=each.price, spot_price=each.spot_price
        )
    return found
