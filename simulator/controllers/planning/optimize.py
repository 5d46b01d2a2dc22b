"""The cheapest fleet that we can find for some pods: each candidate alone, today's types again, and the best mix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from simulator.controllers.nodes import remove_node
from simulator.controllers.planning.demands import Demand, demands_of, set_fewest_nodes
from simulator.controllers.planning.images import KnownImages
from simulator.controllers.planning.linear import Relaxed
from simulator.controllers.planning.offers import CAUSE, Offer, offer_of, try_out
from simulator.controllers.planning.packing import first_estimate, is_too_large, pack
from simulator.controllers.planning.survival import Loss, add_spares, survives_any_node
from simulator.controllers.planning.yard import Bought, Yard
from simulator.controllers.simulation import Simulation
from simulator.controllers.workloads import WorkloadId
from simulator.errors import InputError
from simulator.kube.node import Node
from simulator.kube.pod import Pod
from simulator.kube.quantity import CPU, MEMORY, PODS, to_amounts

# Packing snugly takes a scheduling cycle for every pod, and gains little where pods are many.
_MOST_PODS_PACKED_TWICE = 1500
Trouble = Counter[tuple[WorkloadId, str]]
"""Pods by workload and reason."""


@dataclass(frozen=True, slots=True)
class Problem:
    pods: Sequence[Pod]
    nodes: Sequence[Node]
    """Those that go when the pods leave."""
    types_now: dict[str, list[str]]
    """The groups that new nodes may join, each with its instance types today."""
    candidates: Sequence[str]
    images: KnownImages
    survive: Loss | None = None


@dataclass(slots=True)
class Plan:
    name: str
    bought: list[Bought] = field(default_factory=list)
    bindings: list[tuple[str, str]] = field(default_factory=list)
    """Pod and node, in the order in which the scheduler accepted them."""
    cost: float | None = None
    used: dict[str, float] = field(default_factory=dict)
    """The requested share of each resource."""
    limit: str = ""
    daemon_share: float = 0
    unplaced: Trouble = field(default_factory=Counter)
    stays_down: Trouble = field(default_factory=Counter)
    survives_node_loss: bool = False

    @property
    def rank(self) -> tuple[int, int, bool, float, int]:
        return self.unplaced.total(), self.stays_down.total(), self.cost is None, self.cost or 0, len(self.bought)


@dataclass(frozen=True, slots=True)
class Optimum:
    today: Plan
    singles: list[Plan]
    best: Plan | None
    """None when no candidate has a price."""
    bound: float | None
    assumptions: list[str]


def optimize(sim: Simulation, problem: Problem) -> Optimum:
    """Changes nothing."""
    groups = sim.fleet.groups()
    wanted = [(group, kind) for group, now in problem.types_now.items() for kind in (*now, *problem.candidates)]
    offers = {key: offer_of(sim, groups[key[0]], key[1]) for key in dict.fromkeys(wanted) if groups[key[0]].zones}
    if not offers:
        raise InputError("no node group has a zone left to grow in", fix="Give a group zones under nodeGroups.")
    today = [offer for (group, kind), offer in offers.items() if kind in problem.types_now[group]]
    by_type = {kind: [offer for offer in offers.values() if offer.instance_type == kind] for kind in problem.candidates}
    choice = [offer for alike in by_type.values() for offer in alike] or today
    with sim.cluster.fork():
        demands = _prepare(sim, problem, list(offers.values()))
        baseline, bound = _best_plan(sim, "Today's types, repacked", today, demands, problem.survive)
        singles, best = list[Plan](), baseline if baseline.cost is not None else None
        if by_type:
            priced = [offer for offer in choice if offer.price is not None]
            mix, bound = _best_plan(sim, "", priced, demands, problem.survive) if priced else (None, None)
            # Smallest last: the node table keeps its size, and a long table slows every later cycle.
            for kind in sorted(by_type, key=lambda kind: -by_type[kind][0].room[CPU]):
                singles.append(_best_plan(sim, kind, by_type[kind], demands, problem.survive)[0])
            best = min((p for p in (mix, *singles) if p and p.cost is not None), key=lambda p: p.rank, default=None)
    if best and bound is not None and problem.survive == "zone" and not best.stays_down:
        zones = len({zone for offer in choice for zone in offer.templates})
        bound *= zones / max(1, zones - 1)  # the fleet less its dearest zone must still hold every pod
    notes = sim.fleet.assumptions([*problem.nodes, *(offer.sample for offer in offers.values())])
    complete = best is not None and not best.unplaced
    return Optimum(baseline, sorted(singles, key=lambda plan: plan.rank), best, bound if complete else None, notes)


def _prepare(sim: Simulation, problem: Problem, offers: list[Offer]) -> list[Demand]:
    try_out(sim, offers, problem.images)
    demands = demands_of(sim, problem.pods, offers, problem.images)
    for node in problem.nodes:
        remove_node(sim, node.name, CAUSE)
    Yard(sim, offers).survey(demands)
    set_fewest_nodes(demands)
    return demands


def _best_plan(
    sim: Simulation, name: str, offers: list[Offer], demands: list[Demand], survive: Loss | None
) -> tuple[Plan, float | None]:
    """With the lower bound for these offers."""
    yard = Yard(sim, _distinct(offers, demands))
    estimate = first_estimate(demands, yard.offers)
    if is_too_large(yard, estimate):
        why = f"it would take about {sum(estimate.nodes.values()):,.0f} nodes, which is more than WHATIF_MAX_NODES"
        return Plan(name, unplaced=sum((Counter({(d.workload, why): len(d.pods)}) for d in demands), Counter())), None
    few = sum(len(demand.pods) for demand in demands) <= _MOST_PODS_PACKED_TWICE
    plans = [_plan(yard, name, demands, estimate, snug, survive) for snug in ((False, True) if few else (False,))]
    priced = all(offer.price is not None for offer in offers)
    return min(plans, key=lambda plan: plan.rank), estimate.bound if priced else None


def _distinct(offers: list[Offer], demands: list[Demand]) -> list[Offer]:
    """Of groups that make no difference to any pod, the first."""
    found: dict[object, Offer] = {}
    for offer in offers:
        suits = tuple(tuple(demand.zones.get(offer, ())) for demand in demands)
        found.setdefault((offer.name, offer.price, tuple(sorted(offer.room.items())), suits), offer)
    return list(found.values())


def _plan(yard: Yard, name: str, demands: list[Demand], estimate: Relaxed, snug: bool, survive: Loss | None) -> Plan:
    plan = Plan(name)
    with yard.trial():
        for demand, pods in pack(yard, demands, estimate, snug).items():
            plan.unplaced[demand.workload, yard.why_not(demand, pods[0])] += len(pods)
        packed = len(yard.bought)
        for demand, (count, why) in (add_spares(yard, survive) if survive else {}).items():
            plan.stays_down[demand.workload, why] += count
        plan.survives_node_loss = bool(packed) and (
            not plan.stays_down if survive == "node" else survives_any_node(yard)
        )
        plan.bought, plan.bindings = yard.bought.copy(), [(pod.key, node) for _, pod, node in yard.bindings]
        _measure(yard, plan)
    if 1 < packed <= max(demand.fewest_nodes for demand in demands) and max(plan.used.values()) < 0.8:
        plan.limit = "spread or anti-affinity"
    return plan


def _measure(yard: Yard, plan: Plan) -> None:
    nodes, counts = yard.sim.cluster.nodes, Counter(each.offer for each in yard.bought)
    if not counts:
        return
    if all(offer.price is not None for offer in counts):
        plan.cost = round(sum((offer.price or 0) * count for offer, count in counts.items()), 6)
    own = nodes.mask([each.name for each in yard.bought])
    for resource in nodes.resources:
        if size := int(nodes.allocatable(resource)[own].sum()):
            plan.used[resource] = int(nodes.requested(resource)[own].sum()) / size
            if resource in (CPU, MEMORY):
                taken = sum(
                    n * (to_amounts(o.sample.allocatable).get(resource, 0) - o.room[resource])
                    for o, n in counts.items()
                )
                plan.daemon_share = max(plan.daemon_share, taken / size)
    fullest = max(plan.used, key=lambda resource: plan.used[resource])
    plan.limit = "pod slots" if fullest == PODS else fullest
