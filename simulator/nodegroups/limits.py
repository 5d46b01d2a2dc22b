"""How much more the groups, the cluster and the budget allow."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from simulator.kube.node import Node
from simulator.kube.quantity import CPU, MEMORY, Amounts, describe_amount, to_amounts
from simulator.limits import limits
from simulator.nodegroups.autoscaler_flags import AutoscalerFlags, autoscaler_flags
from simulator.nodegroups.fleet import Fleet, Group
from simulator.nodegroups.instance_type import GIB
from simulator.nodegroups.lost_spot import SpotIsGone, lost_spot
from simulator.nodegroups.offerings import Offering
from simulator.nodegroups.recognition import capacity_of
from simulator.nodegroups.slices import gpus_of
from simulator.reasons import Reason

NODES, GPUS, COST = "nodes", "GPUs", "cost"
_CLUSTER, _STEP, _SIMULATION = "the cluster", "this step", "the simulation"


class Limit(NamedTuple):
    """`scope` is the cluster, this step, or a group as `group NAME` or `group NAME in ZONE`."""

    scope: str
    measure: str
    most: float

    @property
    def is_a_groups(self) -> bool:
        return self.scope not in (_CLUSTER, _STEP, _SIMULATION)

    def show(self, amount: float) -> str:
        if self.measure == COST:
            return f"${amount:,.2f} an hour"
        if self.measure in (CPU, MEMORY):
            return describe_amount(self.measure, int(amount)) + (" of memory" if self.measure == MEMORY else "")
        return f"{int(amount):,} {self.measure.removesuffix('s') if amount == 1 else self.measure}"


class LimitReached(Reason, frozen=True):
    limit: Limit
    unpriced: bool = False

    def __str__(self) -> str:
        scope, measure, most = self.limit
        if self.unpriced:
            return f"{scope} has a budget, and a node has no price"
        if measure == NODES:
            return f"{scope} is at its maximum of {self.limit.show(most)}"
        noun = "budget" if measure == COST else "limit"
        return f"another node would take {scope} over its {noun} of {self.limit.show(most)}"


class NotAutoscaled(Reason, frozen=True):
    group: str

    def __str__(self) -> str:
        return f"nothing autoscales group {self.group}"


def measures(size: Amounts, price: float | None) -> dict[str, float]:
    """What a node of this capacity counts for against each kind of limit, but that on GPUs."""
    return {**size, NODES: 1, COST: math.inf if price is None else price}


def _flagged(flags: AutoscalerFlags) -> Iterator[Limit]:
    """They count every node, and stop only Cluster Autoscaler's groups."""
    if nodes := int(flags.number("max-nodes-total", 0)):
        yield Limit(_CLUSTER, NODES, nodes)
    for flag, measure, unit in (("cores-total", CPU, 1000), ("memory-total", MEMORY, GIB)):
        if bounds := flags.range(flag):
            yield Limit(_CLUSTER, measure, bounds[1] * unit)


class NodeLimits:
    """It counts the nodes that it is told of, and forgets them when the cluster is reverted."""

    def __init__(
        self, fleet: Fleet, groups: dict[str, Group], budget: float | None = None, without: Collection[str] = ()
    ) -> None:
        """`without` names nodes that are taken to be gone."""
        self._fleet, self._cluster, given = fleet, fleet.cluster, fleet.limits
        whole = {
            NODES: given.max_nodes,
            CPU: None if given.max_cpu is None else given.max_cpu * 1000,
            MEMORY: given.memory_bounds()[1] if given.max_memory else None,
            GPUS: given.max_gpus,
            COST: given.max_cost_per_hour,
        }
        shared = [Limit(_CLUSTER, measure, most) for measure, most in whole.items() if most is not None]
        self._flagged = flagged = [
            limit for limit in _flagged(autoscaler_flags(fleet.cluster)) if whole[limit.measure] is None
        ]
        self._limits: dict[str, list[Limit]] = {}
        for name, group in groups.items():
            pooled = to_amounts(pool.spec.limits) if (pool := fleet.node_pools.get(name)) else {}
            own = [Limit(f"group {name}", measure, most) for measure, most in ((NODES, group.max), *pooled.items())]
            self._limits[name] = list(dict.fromkeys(own + shared + ([] if fleet.is_karpenters(name) else flagged)))
        self._zonal = {
            (name, zone): [Limit(f"group {name} in {zone}", NODES, most)]
            for name, group in groups.items()
            for zone, (_, most) in group.by_zone.items()
            if most < group.max
        }
        self._fixed = {name for name, group in groups.items() if group.is_fixed}
        self._used: dict[Limit, float] = {}
        self._sizes: Counter[Hashable] = Counter()
        self._ceiling = Limit(_SIMULATION, NODES, limits().max_nodes)
        self.lifted = False
        """Go on past every limit, to learn what it should have been."""
        gone = set(without)
        for name in sorted(fleet.census.groups):
            self._count_members(name, gone)
        for applying in self._limits.values() if budget is not None else ():
            applying.append(Limit(_STEP, COST, budget or 0))

    def lift_all(self) -> None:
        """Groups that nothing autoscales grow too."""
        self.lifted, self._fixed = True, set()

    def beyond_simulation(self) -> LimitReached | None:
        return LimitReached(self._ceiling) if self._sizes[None] >= self._ceiling.most else None

    def refusal(self, offering: Offering) -> Reason | None:
        if full := self.beyond_simulation():
            return full
        if offering.group in self._fixed:
            return NotAutoscaled(offering.group)
        lost = lost_spot(self._cluster, offering.group)
        if lost and offering.node.is_spot and any(each.matches(offering.node.labels) for each in lost):
            return SpotIsGone()
        adds = self._measures(offering.node, offering.price)
        for limit in () if self.lifted else self._applying(offering.group, offering.node.zone):
            total = self._used.get(limit, 0) + adds.get(limit.measure, 0)
            if adds.get(limit.measure) and round(total, 6) > limit.most:
                return LimitReached(limit, unpriced=total == math.inf)
        return None

    def room(self, group: str, without: Iterable[Node] = ()) -> dict[Limit, float]:
        """How much is left of each limit on the group, were these nodes gone."""
        left = {limit: limit.most - self._used.get(limit, 0) for limit in ([] if self.lifted else self._limits[group])}
        left[self._ceiling] = self._ceiling.most - self._sizes[None]
        for node in without:
            frees = self._measures(node, self._fleet.price_of(node))
            for limit in left.keys() & self._counted_in(self._fleet.group_of(node), node.zone):
                left[limit] += frees.get(limit.measure, 0) if limit.scope != _STEP else 0
        return left

    def shared_ones_allow(self, offerings: Iterable[Offering]) -> bool:
        """Whether a node for each entry would leave room under every limit that is not a group's own."""
        counts = Counter(offerings)
        left = {limit: room for each in counts for limit, room in self.room(each.group).items()}
        adds = [(self._measures(each.node, each.price), count) for each, count in counts.items()]
        return all(
            limit.is_a_groups or sum(one.get(limit.measure, 0) * count for one, count in adds) < room
            for limit, room in left.items()
        )

    def take(self, offering: Offering, count: int = 1) -> None:
        self._change(offering.group, offering.node, offering.price, count)

    def release(self, node: Node) -> None:
        self._change(self._fleet.group_of(node), node, self._fleet.price_of(node), -1)

    def _change(self, group: str, node: Node, price: float | None, by: int) -> None:
        before = {limit: self._used.get(limit, 0) for limit in self._counted_in(group, node.zone)}
        self._cluster.on_revert(partial(self._used.update, before))
        self._cluster.on_revert(partial(self._sizes.subtract, dict.fromkeys((None, group, (group, node.zone)), by)))
        self._count(group, node.zone, self._measures(node, price), by)

    def size(self, group: str, zone: str | None = None) -> int:
        return self._sizes[group if zone is None else (group, zone)]

    def balanced(self, offerings: Iterable[Offering]) -> list[Offering]:
        """Those allowed, from the smallest group and its emptiest zone on."""
        allowed = (each for each in offerings if not self.refusal(each))
        return sorted(allowed, key=lambda each: (self._sizes[each.group], self._sizes[each.group, each.node.zone]))

    def used(self) -> dict[Limit, float]:
        return dict(self._used)

    def exceeded_since(self, before: Mapping[Limit, float]) -> list[tuple[Limit, float]]:
        """Each limit that was passed since `used` gave `before`, with what it would have had to be."""
        grown = ((limit, round(used, 6)) for limit, used in self._used.items() if used > before.get(limit, 0))
        return sorted((limit, used) for limit, used in grown if limit.most < used < math.inf)

    def _count_members(self, group: str, without: set[str]) -> None:
        fleet, alike = self._fleet, self._fleet.census.groups[group]
        if any(limit.measure in (COST, GPUS) for limit in self._limits[group]):  # capacity does not tell those
            for name in sorted(name for nodes in alike.values() for name in nodes.keys() - without):
                node = self._cluster.nodes[name]
                self._count(group, node.zone, self._measures(node, fleet.price_of(node)))
            return
        for likeness, nodes in alike.items():
            if count := len(nodes) - len(nodes.keys() & without):
                self._count(group, likeness.zone, measures(to_amounts(dict(likeness.capacity)), None), count)

    def _measures(self, node: Node, price: float | None) -> dict[str, float]:
        gpus = {} if self._fleet.limits.max_gpus is None else {GPUS: gpus_of(self._fleet, node)}
        return measures(to_amounts(capacity_of(node)), price) | gpus

    def _applying(self, group: str, zone: str) -> list[Limit]:
        return self._limits[group] + self._zonal.get((group, zone), [])

    def _counted_in(self, group: str, zone: str) -> set[Limit]:
        return {*self._applying(group, zone), *self._flagged}

    def _count(self, group: str, zone: str, adds: dict[str, float], by: int = 1) -> None:
        self._sizes.update(dict.fromkeys((None, group, (group, zone)), by))
        for limit in self._counted_in(group, zone):
            amount = adds.get(limit.measure, 0)
            self._used[limit] = self._used.get(limit, 0) + (amount if amount == math.inf else by * amount)
