"""What turns the generated cluster into one that Karpenter runs."""

from __future__ import annotations

from itertools import product

from conformance.bench.large_cluster import POOLS
from conformance.objects import GROUP, ZONES, is_in
from simulator.kube.karpenter import CAPACITY_TYPE
from simulator.kube.meta import Document
from simulator.kube.node import ZONE

_CATEGORIES = {"c": (2, 0.0425), "m": (4, 0.048), "r": (8, 0.063), "x": (16, 0.0835)}
_SIZES = (2, 4, 8, 16, 32, 48, 64, 96, 128, 192)


def price_list() -> str:
    """800 invented types, and those of the cluster's own nodes."""
    rows = ["name,vcpu,memory_gib,usd_per_hour,spot_usd_per_hour"]
    for (category, (gib, rate)), variant, cpus in product(_CATEGORIES.items(), range(20), _SIZES):
        price = cpus * rate * (1 + variant / 50) * (1 + cpus / 2000)
        rows.append(f"{category}{10 + variant}i.{cpus}cpu,{cpus},{cpus * gib},{price:.5f},{0.4 * price:.5f}")
    rows += [f"{name},{cpus},{gib},{cpus * _CATEGORIES[name[0]][1]:.5f}," for cpus, gib, name in POOLS.values()]
    return "\n".join(rows)


def node_pools(capacity_types: list[str], labels: dict[str, str], prefix: str = "") -> list[Document]:
    """One for each of the cluster's groups, with the default disruption budget."""

    def pool(name: str) -> Document:
        spec = {
            "requirements": [is_in(CAPACITY_TYPE, *capacity_types), is_in(ZONE, *ZONES)],
            "taints": [{"key": "dedicated", "value": name, "effect": "NoSchedule"}] if name == "memory" else [],
            "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
        }
        template = {"metadata": {"labels": labels | {GROUP: name}}, "spec": spec}
        return {"kind": "NodePool", "metadata": {"name": prefix + name}, "spec": {"template": template}}

    return list(map(pool, POOLS))
