"""PodTopologySpread's scores: the fewer matching pods a node's domains hold, the higher."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.cluster import Cluster, Ints, Rows, cached_on
from simulator.kube.node import HOSTNAME
from simulator.kube.shape import Shape
from simulator.scheduler.framework.plugin import MAX_SCORE
from simulator.scheduler.framework.replicas import RelativeScore
from simulator.scheduler.plugins.spread_constraints import Spread, domains_of, nodes_with_labels


def spread_scores(
    cluster: Cluster,
    shape: Shape,
    spreads: list[Spread],
    required_keys: tuple[str, ...],
    rows: Rows,
    hosts_look_empty: bool,
) -> Ints | int:
    if all(not each.counts_any(cluster) and all_labelled(cluster, each.written.topology_key) for each in spreads):
        return MAX_SCORE  # all nodes are as good, as they are for a workload's first pod
    judged = nodes_with_labels(cluster, required_keys).take(rows) if required_keys else None
    kept = rows if judged is None else rows[judged]
    crowding = _crowding(cluster, shape, spreads[0], required_keys, kept, hosts_look_empty)
    for spread in spreads[1:]:
        crowding += _crowding(cluster, shape, spread, required_keys, kept, hosts_look_empty)
    crowding += 0.5
    scores = crowding.astype(np.int64)
    if most := scores.item(scores.argmax()) if len(scores) else 0:
        np.subtract(most + scores.item(scores.argmin()), scores, out=scores)
        scores *= MAX_SCORE
        scores //= most
    else:
        scores += MAX_SCORE
    if judged is None:
        return scores
    everyone = np.zeros(len(rows), np.int64)
    everyone[judged] = scores
    return everyone


def kept_spread_scores(
    cluster: Cluster, shape: Shape, spreads: list[Spread], required_keys: tuple[str, ...]
) -> RelativeScore:
    """The same, where no node lacks a required label."""
    terms = []
    for spread in spreads:
        is_per_host = spread.written.topology_key == HOSTNAME
        counted = cluster.nodes.present if is_per_host else domains_of(cluster, shape, spread, required_keys).counted
        terms.append((spread.domain_counts(cluster, counted), spread.written.max_skew - 1))

    def scores(rows: list[int], feasible: int) -> list[int]:
        crowding = [0.0] * len(rows)
        for counts, allowance in terms:
            totals, is_per_host = counts.totals, counts.is_per_host
            codes = rows if is_per_host else [counts.codes[row] for row in rows]
            weight = math.log((feasible if is_per_host else len(set(codes))) + 2)
            for position, code in enumerate(codes):
                if code or is_per_host:
                    crowding[position] += totals[code] * weight + allowance
        raw = [int(each + 0.5) for each in crowding]
        most = max(raw)
        both = most + min(raw)
        return [(both - each) * MAX_SCORE // most for each in raw] if most else raw

    return RelativeScore(scores, [counts for counts, _ in terms])


def _crowding(
    cluster: Cluster, shape: Shape, spread: Spread, required_keys: tuple[str, ...], rows: Rows, hosts_look_empty: bool
) -> NDArray[np.floating[Any]]:
    """One constraint's part of each row's raw score; 0 for a node that lacks its label."""
    key, allowance, counts = spread.written.topology_key, spread.written.max_skew - 1, spread.per_node(cluster)
    label = cluster.nodes.label(key)
    if key == HOSTNAME:
        crowding = counts.take(rows) * (0.0 if hosts_look_empty else math.log(len(rows) + 2))
        crowding += allowance
        return crowding if all_labelled(cluster, key) else crowding * (label.codes.take(rows) > 0)
    codes, counted = label.codes.take(rows), domains_of(cluster, shape, spread, required_keys).counted
    by_domain = label.totals(counts * counted)
    weighted: NDArray[np.floating[Any]] = by_domain * math.log(np.count_nonzero(np.bincount(codes)) + 2) + allowance
    weighted[0] = 0
    return weighted.take(codes)


@cached_on("Node")
def all_labelled(cluster: Cluster, key: str) -> bool:
    return int(np.count_nonzero(nodes_with_labels(cluster, (key,)))) == len(cluster.nodes)
