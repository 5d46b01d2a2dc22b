"""An attempt in words: every rule that fails on each node, by how much, and the smallest change that would help."""

from __future__ import annotations

import msgspec
import numpy as np

from simulator.cluster import Ints
from simulator.scheduler.framework.arithmetic import cheapest_rows
from simulator.scheduler.framework.attempt import Attempt
from simulator.scheduler.framework.outcomes import Finding

# A rule about what a node is outweighs several about what happens to be on it.
_ABOUT_THE_NODE = 10


class Explained(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class FailedRule(Explained):
    plugin: str
    reason: str
    detail: str
    fix: str = ""
    resource: str = ""
    short_by: int = 0


class NodeFit(Explained):
    fits: bool
    scores: dict[str, int] | None = None
    total: int | None = None
    reasons: list[str] | None = None
    """kube-scheduler's own, from the first plugin that fails."""
    failures: list[FailedRule] | None = None
    """Every rule that fails."""


def _totals(attempt: Attempt) -> Ints:
    totals = np.zeros(len(attempt.rows), np.int64)
    for _, weight, scores in attempt.scores:
        totals += scores if weight == 1 else scores * weight
    return totals


def _misses(attempt: Attempt, count: int) -> list[int]:
    """Rows that do not fit: those that fail the fewest rules first, and of them the ones that miss by least."""
    nodes = attempt.cluster.nodes
    distance = np.zeros(nodes.size)
    for verdict in attempt.verdicts:
        for rejection in verdict.rejections:
            weight = 1 + rejection.distance() if rejection.distance else 2.0
            distance += rejection.nodes * (weight + _ABOUT_THE_NODE * (not rejection.is_about_room))
    unfit = nodes.present.copy()
    unfit[attempt.rows] = False
    rows = unfit.nonzero()[0]
    return cheapest_rows(rows, distance[rows], nodes.rank, count)


def failed_rules(attempt: Attempt, row: int) -> list[FailedRule]:
    found = []
    for verdict in attempt.verdicts:
        for rejection in verdict.rejections:
            if rejection.nodes[row]:
                said = rejection.explain(row) if rejection.explain else Finding(rejection.reason)
                found.append(
                    FailedRule(verdict.plugin, rejection.reason, said.detail, said.fix, said.resource, said.short_by)
                )
    if row in attempt.held:
        plugin, failures = attempt.held[row]
        name, known = attempt.cluster.nodes.at(row).name, {rule.reason for rule in found}
        holders = sorted(key for key, other in attempt.cluster.nominated.items() if other.nominated == name)
        detail = f"held for {', '.join(key for key in holders if key != attempt.pod.key)}, nominated to this node"
        fix = "raise the pod's priority above theirs"
        found += [FailedRule(plugin, f.reason, detail, fix) for f in failures if f.reason not in known]
    return found


def node_fits(attempt: Attempt, limit: int | None = None) -> dict[str, NodeFit]:
    """Feasible nodes, best first, then the nearest misses. A limit is shared between the two."""
    nodes, fits = attempt.cluster.nodes, dict[str, NodeFit]()
    totals, unfit = _totals(attempt), len(nodes) - len(attempt.rows)
    limit = len(nodes) if limit is None else limit
    best = cheapest_rows(np.arange(len(totals)), -totals, nodes.rank.take(attempt.rows), max(limit // 2, limit - unfit))
    misses = _misses(attempt, limit - len(best))
    chosen = np.array(best, np.intp)
    plugins = [name for name, _, _ in attempt.scores]
    table = np.empty((len(plugins), len(best)), np.int64)
    for line, (_, weight, scores) in zip(table, attempt.scores, strict=True):
        line[:] = (scores.take(chosen) if isinstance(scores, np.ndarray) else scores) * weight
    for name, own in zip(nodes.names_at(attempt.rows.take(chosen).tolist()), table.T.tolist(), strict=True):
        fits[name] = NodeFit(True, dict(zip(plugins, own, strict=True)), sum(own))
    for row in misses:
        reasons = [attempt.refusal] if attempt.refusal else [failure.reason for failure in attempt.failures(row)]
        fits[nodes.name_at(row)] = NodeFit(False, reasons=reasons, failures=failed_rules(attempt, row))
    return fits


def smallest_change(attempt: Attempt) -> str:
    """For a pod that fits nowhere: what would let it onto the node that it misses by least."""
    if attempt.refusal or attempt.pre_filter_message or len(attempt.rows) or not len(attempt.cluster.nodes):
        return ""
    misses = _misses(attempt, 1)
    rules = failed_rules(attempt, misses[0])
    name = attempt.cluster.nodes.at(misses[0]).name
    fixes = list(dict.fromkeys(rule.fix for rule in rules if rule.fix))
    nearest = f"Nearest is {name}: {'; '.join(dict.fromkeys(rule.detail for rule in rules))}."
    return f"{nearest} To fit there, {' and '.join(fixes)}." if all(rule.fix for rule in rules) else nearest
