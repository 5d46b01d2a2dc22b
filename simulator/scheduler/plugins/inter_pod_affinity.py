from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from simulator.cluster import Cluster, Ints, Query, Rows, SparseColumn
from simulator.kube.meta import Document
from simulator.kube.node import HOSTNAME
from simulator.kube.pod import Pod
from simulator.kube.shape import Rule, Shape
from simulator.kube.strict import Strict, convert_strictly
from simulator.scheduler.framework.arithmetic import has_separate_hosts
from simulator.scheduler.framework.outcomes import Failure, Finding, Rejection
from simulator.scheduler.framework.plugin import MAX_SCORE, Coupling, Plugin, Standing, Trial
from simulator.scheduler.framework.replicas import DomainCounts, RelativeScore
from simulator.scheduler.plugins.affinity_terms import all_of, incoming_query, is_about, pods_in_domain, rules_about

_ALONE = "node(s) didn't match pod affinity rules"
_REPELS = "node(s) didn't match pod anti-affinity rules"
_REPELLED = "node(s) didn't satisfy existing pods anti-affinity rules"
_TOGETHER, _APART = "pod affinity", "pod anti-affinity"
_SOFTEN = "make that anti-affinity preferred"


class _Args(Strict):
    hard_pod_affinity_weight: Annotated[int, msgspec.Meta(ge=0, le=100)] = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class _Pull(NamedTuple):
    """Pods that draw the incoming one to their domain, or with a negative weight push it away."""

    weight: int
    key: str
    pods: SparseColumn
    of: Query | Rule
    """They match its query, or hold a rule about it."""


class _Neighbours:
    """For every node, the pods in its domains that the required rules care about."""

    def __init__(self, cluster: Cluster, shape: Shape) -> None:
        self.cluster, self.shape, totals = cluster, shape, cluster.nodes.domain_totals
        terms = [rule.term for rule in shape.rules if rule.kind == "affinity"]
        self.wanted = all_of(incoming_query(cluster, term) for term in terms) if terms else None
        self.friends: list[tuple[str, Ints]] = []
        if self.wanted:
            self.friends = [(t.topology_key, totals(t.topology_key, cluster.per_node(self.wanted))) for t in terms]
        self.foes: list[tuple[str, Query, Ints]] = []
        for rule in shape.rules:
            if rule.kind == "anti-affinity":
                key, query = rule.term.topology_key, incoming_query(cluster, rule.term)
                self.foes.append((key, query, totals(key, cluster.per_node(query))))
        self.objectors = [
            (rule, holders, totals(rule.term.topology_key, holders))
            for rule, holders in sorted(rules_about(cluster, shape), key=_rule_order)
            if rule.kind == "anti-affinity"
        ]

    def supporters(self) -> int:
        """Pods that meet every affinity term, on nodes that have any of the terms' labels."""
        assert self.wanted
        reach = np.any([counts > 0 for _, counts in self.friends], axis=0)
        return int(self.cluster.nodes.dense(self.cluster.per_node(self.wanted))[reach].sum())

    def may_go_first(self) -> bool:
        """The first pod of a group that wants only its own company can start anywhere."""
        return self.wanted is not None and self.wanted.matches(self.shape)

    def standing(self) -> Standing:
        """Of the pods on other nodes, it matters only whether there are any."""
        dense, per_node = self.cluster.nodes.dense, self.cluster.per_node
        repelling = [(key, per_node(query), counts) for key, query, counts in self.foes]
        repelling += [(rule.term.topology_key, holders, counts) for rule, holders, counts in self.objectors]
        of_one_node = HOSTNAME if has_separate_hosts(self.cluster) else None
        elsewhere = [counts > dense(pods) for key, pods, counts in repelling if key != of_one_node]
        if self.wanted:
            there = dense(per_node(self.wanted))
            elsewhere += [self.supporters() > there, *(counts > there for _, counts in self.friends)]
        own = self.wanted, self.may_go_first(), *(key for key, _ in self.friends), *(each[:2] for each in self.foes)
        return Standing((own, *(rule for rule, _, _ in self.objectors)), elsewhere)

    def explain_alone(self, row: int) -> Finding:
        assert self.wanted
        labels = self.cluster.nodes.at(row).labels
        if missing := next((key for key, _ in self.friends if key not in labels), None):
            return Finding(
                f"lacks the label {missing}, which the pod's affinity needs", f"label the node with {missing}"
            )
        key = next(key for key, counts in self.friends if not counts[row])
        return Finding(
            f"no pod matching {self.wanted.selector} runs in {key}={labels[key]}", "make that affinity preferred"
        )

    def explain_foe(self, key: str, query: Query, row: int) -> Finding:
        near = pods_in_domain(self.cluster, self.cluster.per_node(query), key, row)
        foe = next(other for other in near if query.matches(other.shape))
        return Finding(f"its anti-affinity to {query.selector} over {key} meets {foe.key} on {foe.node}", _SOFTEN)

    def explain_objector(self, rule: Rule, holders: SparseColumn, row: int) -> Finding:
        key = rule.term.topology_key
        other = next(other for other in pods_in_domain(self.cluster, holders, key, row) if rule in other.shape.rules)
        return Finding(f"{other.key} on {other.node} has anti-affinity to {rule.term.selector} over {key}", _SOFTEN)


def _rule_order(entry: tuple[Rule, SparseColumn]) -> tuple[object, ...]:
    term = entry[0].term
    return term.topology_key, term.selector.requirements, sorted(term.namespaces), str(term.namespace_selector)


class _AffinityTrial:
    def __init__(self, around: _Neighbours, supporters: int, row: int) -> None:
        self._around, self._labels = around, around.cluster.nodes.at(row).labels
        self._supporters = supporters
        self._labelled = [key in self._labels for key, _ in around.friends]
        self._fewest_friends = min((counts.item(row) for _, counts in around.friends), default=0)
        self._foes = sum(counts.item(row) for _, _, counts in around.foes)
        self._objectors = sum(counts.item(row) for _, _, counts in around.objectors)

    def shift(self, other: Pod, by: int) -> None:
        around, shape = self._around, other.shape
        if around.wanted and any(self._labelled) and around.wanted.matches(shape):
            self._fewest_friends += by
            self._supporters += by
        for key, query, _ in around.foes:
            self._foes += by * (key in self._labels and query.matches(shape))
        for rule in shape.rules:
            if rule.kind == "anti-affinity" and rule.term.topology_key in self._labels:
                self._objectors += by * is_about(around.cluster, rule.term, around.shape)

    def failures(self) -> Sequence[Failure]:
        if self._around.wanted:
            accompanied = self._fewest_friends > 0 or (not self._supporters and self._around.may_go_first())
            if not (accompanied and all(self._labelled)):
                return [Failure(_ALONE, False, _TOGETHER)]
        if self._foes > 0:
            return [Failure(_REPELS, limit=_APART)]
        return [Failure(_REPELLED, limit=_APART)] if self._objectors > 0 else ()


class InterPodAffinity(Plugin):
    """Keeps pods near the pods they want and apart from those they, or the others, do not."""

    name = "InterPodAffinity"
    about_neighbours = True
    alike_by_shape = True

    def __init__(self, args: Document) -> None:
        self._args = convert_strictly(args, _Args)

    def gains_from_arrivals(self, shape: Shape) -> bool:
        return any(rule.kind == "affinity" for rule in shape.rules)

    def coupling(self, shape: Shape, cluster: Cluster) -> Coupling:
        rules = _rules_about_itself(cluster, shape)
        if any(rule.kind == "affinity" or rule.term.topology_key != HOSTNAME for rule in rules):
            return Coupling.ANY
        return Coupling.ONE_PER_HOST if rules else Coupling.NONE

    def is_one_per_host(self, shape: Shape, cluster: Cluster) -> bool:
        rules = _rules_about_itself(cluster, shape)
        return any(rule.kind == "anti-affinity" and rule.term.topology_key == HOSTNAME for rule in rules)

    def filter(self, pod: Pod, cluster: Cluster) -> list[Rejection]:
        if not (pod.shape.rules or rules_about(cluster, pod.shape)):
            return []
        around, rejections = _Neighbours(cluster, pod.shape), []
        if around.wanted:
            first = around.may_go_first() and not any(counts.any() for _, counts in around.friends)
            alone = cluster.nodes.mask()
            for key, counts in around.friends:
                alone |= (cluster.nodes.label(key).codes if first else counts) == 0
            rejections.append(Rejection(alone, _ALONE, False, around.explain_alone, limit=_TOGETHER))
        for key, query, counts in around.foes:
            rejections.append(
                Rejection(counts > 0, _REPELS, True, partial(around.explain_foe, key, query), limit=_APART)
            )
        for rule, holders, counts in around.objectors:
            rejections.append(
                Rejection(counts > 0, _REPELLED, True, partial(around.explain_objector, rule, holders), limit=_APART)
            )
        return rejections

    def trials(self, pod: Pod, cluster: Cluster) -> Callable[[int], Trial] | None:
        around = _Neighbours(cluster, pod.shape)
        if not (around.wanted or around.foes or any(counts.any() for _, _, counts in around.objectors)):
            return None  # kube-scheduler skips the plugin then, even for a nominated pod's anti-affinity
        return partial(_AffinityTrial, around, around.supporters() if around.wanted else 0)

    def standing(self, pod: Pod, cluster: Cluster) -> Standing:
        return _Neighbours(cluster, pod.shape).standing()

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | int | None:
        pulls = self._pulls(pod.shape, cluster)
        if not (pulls and any(pull.pods for pull in pulls)):
            return None
        raw = np.zeros(len(rows), np.int64)
        for pull in pulls:
            raw += pull.weight * cluster.nodes.domain_totals(pull.key, pull.pods).take(rows)
        lowest = raw.item(raw.argmin())
        span = raw.item(raw.argmax()) - lowest
        scores: Ints | int = (MAX_SCORE * ((raw - lowest) / span)).astype(np.int64) if span else 0
        return scores

    def replica_scores(self, pod: Pod, cluster: Cluster) -> list[RelativeScore] | None:
        nodes, shape, weights, counts = cluster.nodes, pod.shape, list[int](), list[DomainCounts]()
        if len(set(shape.rules)) < len(shape.rules):  # each replica would count more than once
            return None
        for weight, key, pods, of in self._pulls(shape, cluster):
            grows = of.matches(shape) if isinstance(of, Query) else of in shape.rules
            weights.append(weight)
            counts.append(DomainCounts(cluster, key, nodes.dense(pods), nodes.present if grows else None))

        def scores(rows: list[int], feasible: int) -> list[int]:
            raw = [0] * len(rows)
            for weight, each in zip(weights, counts, strict=True):
                raw = [total + weight * count for total, count in zip(raw, each.of(rows), strict=True)]
            lowest = min(raw)
            span = (max(raw) - lowest) or 1
            return [int(MAX_SCORE * ((each - lowest) / span)) for each in raw]

        return [RelativeScore(scores, counts)] if counts else []

    def _pulls(self, shape: Shape, cluster: Cluster) -> list[_Pull]:
        pulls = []
        for rule in shape.rules:
            if rule.kind == "preference":
                query = incoming_query(cluster, rule.term)
                pulls.append(_Pull(rule.weight, rule.term.topology_key, cluster.per_node(query), query))
        if not pulls and self._args.ignore_preferred_terms_of_existing_pods:
            return []
        for rule, holders in rules_about(cluster, shape):
            if weight := self._args.hard_pod_affinity_weight if rule.kind == "affinity" else rule.weight:
                pulls.append(_Pull(weight, rule.term.topology_key, holders, rule))
        return pulls


def _rules_about_itself(cluster: Cluster, shape: Shape) -> list[Rule]:
    required = [rule for rule in shape.rules if rule.kind != "preference"]
    return [r for r in required if is_about(cluster, r.term, shape) or incoming_query(cluster, r.term).matches(shape)]
