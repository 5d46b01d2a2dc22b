"""Where arithmetic may stand in for scheduling cycles. It rests only on the traits that plugins declare.

The scheduler says which nodes take the first replica. After that only three things can change its verdict: resources
run out, a replica shuts the next out of its host, or a zone gets too far ahead. None depends on the order of placing.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np

from simulator.cluster import Cluster, Ints, Mask, Rows, cached_on
from simulator.devices.wants import served_resources
from simulator.kube.node import HOSTNAME, ZONE
from simulator.kube.pod import Pod
from simulator.kube.shape import Shape
from simulator.scheduler.framework.attempt import Attempt, FilterResult
from simulator.scheduler.framework.outcomes import Rejection
from simulator.scheduler.framework.plugin import Coupling, JudgesRoom, Plugin, SpreadsOverZones, ask
from simulator.scheduler.framework.replicas import Gate
from simulator.scheduler.framework.scheduler import Scheduler


@dataclass(frozen=True, slots=True)
class Requirements:
    """What a pod's scheduler asks of a node for each of its replicas."""

    needs: dict[str, int]
    """What must be free, a pod slot included. Empty if the scheduler checks no resources. Devices are left out."""
    coupling: Coupling
    one_per_host: bool


def requirements_of(scheduler: Scheduler, pod: Pod, cluster: Cluster, but_for: Container[Plugin] = ()) -> Requirements:
    """The caller answers for the couplings and reservations of the plugins in `but_for`."""
    plugins, shape = scheduler.plugins_for(pod), pod.shape
    if plugins is None:
        return Requirements({}, Coupling.ANY, False)
    reserves = any(ask(each, "reserves", shape, cluster) for each in plugins.reserve if each not in but_for)
    opaque = plugins.extenders or plugins.remote or reserves or plugins.permit or shape.has_own_claims
    couplings = [
        _coupling(each, shape, cluster)
        for each in plugins.pre_enqueue + plugins.pre_filter + plugins.filter
        if each not in but_for
    ]
    needs = next((each.needs(shape) for each in plugins.filter if isinstance(each, JudgesRoom)), [])
    served = served_resources(cluster)
    counted = {name: amount for name, amount in needs if name not in served}
    return Requirements(
        counted,
        Coupling.ANY if opaque or len(counted) < len(needs) else max(couplings, default=Coupling.NONE),
        any(ask(each, "is_one_per_host", shape, cluster) for each in plugins.filter),
    )


def _coupling(plugin: Plugin, shape: Shape, cluster: Cluster) -> Coupling:
    declared: Coupling = ask(plugin, "coupling", shape, cluster)
    return Coupling.ANY if declared is Coupling.ZONE_SPREAD and not isinstance(plugin, SpreadsOverZones) else declared


def saturate(scheduler: Scheduler, pod: Pod, cluster: Cluster) -> tuple[Ints, Attempt] | None:
    """The replicas that each row takes, and what one more would be told. None where only placing them can tell."""
    nodes, rules = cluster.nodes, requirements_of(scheduler, pod, cluster)
    if pod.refusal or not rules.needs or rules.coupling is Coupling.ANY or (rules.coupling and cluster.nominated):
        return None
    attempt = scheduler.filter(pod, cluster)
    if not len(attempt.rows):
        return nodes.zeros(), attempt
    usable = usable_nodes(attempt)
    if rules.one_per_host and not are_separate_hosts(cluster, usable):
        return None
    free = {name: nodes.free(name) - _held_for_nominees(cluster, pod, name) for name in rules.needs}
    counts = np.min([free[name] // amount for name, amount in rules.needs.items()], axis=0) * usable
    if rules.one_per_host:
        counts = np.minimum(counts, 1)
    for verdict in attempt.verdicts:
        if (
            isinstance(verdict.source, SpreadsOverZones)
            and (counts := verdict.source.admits(pod, cluster, counts)) is None
        ):
            return None
    verdicts = _with_hosts_taken(scheduler, attempt, counts > 0) if rules.one_per_host else list(attempt.verdicts)
    for position, verdict in enumerate(attempt.verdicts):
        if isinstance(judge := verdict.source, JudgesRoom):
            full = [judge.short_of(name, usable & (free[name] - counts * n < n)) for name, n in rules.needs.items()]
            verdicts[position] = replace(verdict, rejections=verdict.rejections + full)
        elif isinstance(judge, SpreadsOverZones):
            verdicts[position] = replace(verdict, rejections=judge.filter_after(pod, cluster, counts))
    return counts, replace(attempt, verdicts=verdicts)


def rows_for_one_verdict(attempt: Attempt, coupling: Coupling, rows: Rows, cost: Any, most: int) -> list[int]:
    """The cheapest of these rows that can take a replica each, one after another, with no further cycle.

    Under a zone spread, `rows` may include those that would pass once the other zones had caught up.
    """
    cluster, nodes = attempt.cluster, attempt.cluster.nodes
    if coupling is not Coupling.ZONE_SPREAD:
        return cheapest_rows(rows, cost, nodes.rank, 1 if coupling is Coupling.ANY else most)
    if cluster.nominated:  # they count against a zone only for their own node
        feasible = np.isin(rows, attempt.rows)
        return cheapest_rows(rows[feasible], cost[feasible], nodes.rank, 1)
    gates, zones, chosen = gates_of(attempt), nodes.label(ZONE).codes.take(rows), list[int]()
    ranks, by_zone = nodes.rank.take(rows), []
    for code in np.bincount(zones).nonzero()[0]:
        inside = (zones == code).nonzero()[0]
        best = inside.take(_cheapest(cost.take(inside), ranks.take(inside), most))[::-1]
        by_zone.append(list(zip(*(column.take(best).tolist() for column in (cost, ranks, rows)), strict=True)))
    while len(chosen) < most:
        allowed = [each for each in by_zone if each]
        for gate in gates:
            allowed = list(compress(allowed, gate.admits([each[-1][2] for each in allowed])))
        if not allowed:
            break
        chosen.append(min(allowed, key=itemgetter(-1)).pop()[2])
        for gate in gates:
            gate.counts.add(chosen[-1])
    return chosen


def gates_of(attempt: Attempt) -> list[Gate]:
    """For further replicas of its pod, as the cluster now is."""
    spreaders = (each.source for each in attempt.verdicts if isinstance(each.source, SpreadsOverZones))
    return [gate for each in spreaders for gate in ask(each, "gates", attempt.pod, attempt.cluster)]


def cheapest_rows(rows: Rows, cost: Any, rank: Any, count: int) -> list[int]:
    """Ties go by name, never by row."""
    if (count := min(count, len(rows))) < 1:
        return []
    if count == 1:
        rows = rows[cost == cost.min()]
        return [int(rows[rank.take(rows).argmin()])]
    chosen: list[int] = rows.take(_cheapest(cost, rank.take(rows), count)).tolist()
    return chosen


def _cheapest(cost: Any, ranks: Any, count: int) -> Rows:
    """Their positions, in order."""
    if count >= len(cost):
        return np.lexsort((ranks, cost))
    least = cost.copy()
    least.partition(count - 1)
    near: Rows = (cost <= least[count - 1]).nonzero()[0]
    return near.take(np.lexsort((ranks.take(near), cost.take(near)))[:count])


def usable_nodes(attempt: Attempt) -> Mask:
    """The nodes that take a replica now, or would once the other zones have caught up."""
    usable = attempt.cluster.nodes.present.copy()
    if attempt.held:
        usable[list(attempt.held)] = False
    for verdict in attempt.verdicts:
        for rejection in verdict.rejections:
            if not (isinstance(verdict.source, SpreadsOverZones) and rejection.preemption_may_help):
                usable &= ~rejection.nodes
    return usable


def are_separate_hosts(cluster: Cluster, usable: Mask) -> bool:
    """Anti-affinity goes by the hostname label, which a node may lack or share."""
    codes = cluster.nodes.label(HOSTNAME).codes
    sharers = np.bincount(codes[cluster.nodes.present])
    return bool(codes[usable].all() and (sharers[codes[usable]] == 1).all())


@cached_on("Node")
def has_separate_hosts(cluster: Cluster) -> bool:
    return are_separate_hosts(cluster, cluster.nodes.present)


def _with_hosts_taken(scheduler: Scheduler, attempt: Attempt, taken: Mask) -> list[FilterResult]:
    """What the plugins say of one host with a replica on it, they say of all."""
    cluster, row = attempt.cluster, int(attempt.rows[0])
    with cluster.fork():
        cluster.force_bind(attempt.pod, cluster.nodes.at(row).name)
        verdicts = scheduler.filter(attempt.pod, cluster).verdicts
    others = cluster.nodes.present.copy()
    others[row] = False
    return [
        replace(
            verdict,
            rejections=[
                Rejection(r.nodes & others | taken & r.nodes[row], r.reason, r.preemption_may_help, limit=r.limit)
                for r in verdict.rejections
            ],
        )
        for verdict in verdicts
    ]


def _held_for_nominees(cluster: Cluster, pod: Pod, resource: str) -> Ints:
    nodes, held = cluster.nodes, cluster.nodes.zeros()
    for other in cluster.nominated.values():
        if other.priority >= pod.priority and other.nominated in nodes:
            held[nodes.row_of[other.nominated]] += (other.shape.held | {"pods": 1}).get(resource, 0)
    return held
