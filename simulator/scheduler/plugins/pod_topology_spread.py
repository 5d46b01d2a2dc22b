from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from simulator.cluster import Cluster, Ints, Rows, cached_on
from simulator.cluster.columns import levelled
from simulator.errors import InputError
from simulator.kube.meta import Document
from simulator.kube.node import HOSTNAME, ZONE
from simulator.kube.pod import Pod
from simulator.kube.podspec import SpreadConstraint
from simulator.kube.shape import Shape
from simulator.kube.strict import Strict, convert_strictly
from simulator.scheduler.framework.outcomes import Failure, Finding, Rejection
from simulator.scheduler.framework.plugin import Coupling, SpreadsOverZones, Standing, Trial
from simulator.scheduler.framework.replicas import Gate, RelativeScore
from simulator.scheduler.plugins.spread_constraints import (
    Spread,
    domains_of,
    hard_spread_keys,
    nodes_with_labels,
    own_constraints,
    sibling_selector,
)
from simulator.scheduler.plugins.spread_scores import all_labelled, kept_spread_scores, spread_scores

_SKEWED = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = f"{_SKEWED} (missing required label)"
_LIMIT = "topology spread"
_SYSTEM_DEFAULTS = (SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"), SpreadConstraint(5, ZONE, "ScheduleAnyway"))
_NO_OTHER_DOMAIN = 2**31


class _Args(Strict):
    default_constraints: tuple[SpreadConstraint, ...] = ()
    defaulting_type: Literal["System", "List"] = "System"


class _Constraints(NamedTuple):
    spreads: list[Spread]
    required_keys: tuple[str, ...]
    """A node that lacks any of these labels is in no domain of any of the constraints."""


class Balance:
    """One hard constraint, counted, with `more` matching pods on each node than it has."""

    def __init__(
        self, cluster: Cluster, shape: Shape, spread: Spread, required_keys: tuple[str, ...], more: Ints | None = None
    ) -> None:
        self.spread, self.written, self._origin = spread, spread.written, (cluster, shape, required_keys)
        self.label = cluster.nodes.label(self.written.topology_key)
        self.domains = domains_of(cluster, shape, spread, required_keys)
        pods = spread.per_node(cluster) if more is None else spread.per_node(cluster) + more
        self.totals = self.label.totals(pods * self.domains.counted)
        self.too_few = len(self.domains.codes) < self.written.min_domains
        self.lowest = 0 if self.too_few else int(self.totals[self.domains.codes].min())
        self.slack = self.written.max_skew - spread.counts_itself

    def rejections(self, cluster: Cluster) -> list[Rejection]:
        skewed = self.totals > self.lowest + self.slack
        skewed[0] = False
        labelled = nodes_with_labels(cluster, (self.written.topology_key,))
        return [
            Rejection(~labelled, _UNLABELLED, False, self.explain_label, limit=_LIMIT),
            Rejection(skewed.take(self.label.codes), _SKEWED, True, self.explain_skew, limit=_LIMIT),
        ]

    def surplus(self, cluster: Cluster) -> Ints:
        """How many matching pods must leave each node for it to pass, or -1 if that would not do."""
        surplus = np.maximum(self.totals - self.lowest - self.slack, 0).take(self.label.codes)
        there = cluster.nodes.dense(cluster.per_node(msgspec.structs.replace(self.spread.query, with_terminating=True)))
        return np.where((surplus > there * self.domains.counted) | (self.label.codes == 0), -1, surplus)

    def gate(self, cluster: Cluster) -> Gate:
        counts = self.spread.domain_counts(cluster, self.domains.counted)
        codes = (np.flatnonzero(self.domains.counted) if counts.is_per_host else self.domains.codes).tolist()
        lowest, emptiest = self.lowest, list[int]()

        def most() -> int:
            nonlocal lowest, emptiest
            while emptiest and counts.totals[emptiest[-1]] > lowest:
                emptiest.pop()
            if not (emptiest or self.too_few):
                lowest = min(counts.totals[code] for code in codes)
                emptiest = [code for code in codes if counts.totals[code] == lowest]
            return lowest + self.slack

        return Gate(counts, most)

    def within_skew(self, room: Ints, rank: Ints) -> Ints:
        """The emptiest domain is never held back, so it fills up, and the others end at most maxSkew above it."""
        codes, counts, domains = self.label.codes, room.copy(), self.domains.codes
        full = self.totals + self.label.totals(room)
        ceiling = (0 if self.too_few else int(full[domains].min())) + self.written.max_skew
        for code in domains[full[domains] > ceiling].tolist():
            counts[codes == code] = 0
            counts += levelled(room * (codes == code), max(0, ceiling - int(self.totals[code])), rank)
        return counts

    def lowest_beside(self, code: int) -> int:
        if self.totals[code] > self.lowest:
            return self.lowest
        others = self.domains.codes[self.domains.codes != code]
        return int(self.totals[others].min(initial=_NO_OTHER_DOMAIN))

    def explain_skew(self, row: int) -> Finding:
        count, key = int(self.totals[self.label.codes[row]]), self.written.topology_key
        skew = count + self.spread.counts_itself - self.lowest
        fix = f"raise maxSkew over {key} to {skew}"
        if self.too_few:
            floor = f"there are only {len(self.domains.codes)} domains for minDomains {self.written.min_domains}"
        else:
            emptiest = self.domains.codes[self.totals[self.domains.codes] == self.lowest]
            floor = f"{min(str(self.label.values[code]) for code in emptiest.tolist())} has {self.lowest}"
            if self._fits_once_taints_count(row):
                fix = "set nodeTaintsPolicy: Honor, so that nodes whose taints it does not tolerate stop counting"
        return Finding(
            f"{self.label.value(row)} has {count} matching {self.spread.query.selector} and {floor}, "
            f"so the skew over {key} would be {skew}, above maxSkew {self.written.max_skew}",
            fix,
        )

    @cached_property
    def _honouring_taints(self) -> Balance:
        cluster, shape, required_keys = self._origin
        written = msgspec.structs.replace(self.written, node_taints_policy="Honor")
        return Balance(cluster, shape, replace(self.spread, written=written), required_keys)

    def _fits_once_taints_count(self, row: int) -> bool:
        """As when a zone is down: its nodes stay, tainted, and hold every other zone back."""
        if self.written.node_taints_policy == "Honor":
            return False
        other = self._honouring_taints
        return bool(other.domains.counted[row] and other.totals[other.label.codes[row]] <= other.lowest + other.slack)

    def explain_label(self, row: int) -> Finding:
        key = self.written.topology_key
        return Finding(f"lacks the label {key}, which the pod spreads over", f"label the node with {key}")


class _SpreadTrial:
    def __init__(self, balances: list[Balance], row: int) -> None:
        self._balances, self._row = balances, row
        self._codes = [balance.label.codes.item(row) for balance in balances]
        self._counts = [balance.totals.item(code) for balance, code in zip(balances, self._codes, strict=True)]
        self._others = [balance.lowest_beside(code) for balance, code in zip(balances, self._codes, strict=True)]

    def shift(self, other: Pod, by: int) -> None:
        # As upstream, this forgets that terminating pods and empty selectors were not counted.
        for position, balance in enumerate(self._balances):
            if balance.spread.query.matches(other.shape) and balance.domains.counted[self._row]:
                self._counts[position] += by

    def failures(self) -> Sequence[Failure]:
        for balance, code, count, others in zip(self._balances, self._codes, self._counts, self._others, strict=True):
            if not code:
                return [Failure(_UNLABELLED, False, _LIMIT)]
            lowest = min(others, count) if balance.domains.counted[self._row] else balance.lowest
            if count - (0 if balance.too_few else lowest) > balance.slack:
                return [Failure(_SKEWED, limit=_LIMIT)]
        return ()


class PodTopologySpread(SpreadsOverZones):
    """Spreads matching pods over zones, nodes or any other label."""

    name = "PodTopologySpread"
    about_neighbours = True
    alike_by_shape = True

    def __init__(self, args: Document) -> None:
        written = convert_strictly(args, _Args)
        self.system_defaults = written.defaulting_type == "System"
        if self.system_defaults and written.default_constraints:
            raise InputError("are given with defaultingType System", field="defaultConstraints", fix="Set it to List.")
        self.defaults = _SYSTEM_DEFAULTS if self.system_defaults else written.default_constraints

    def applies(self, shape: Shape) -> bool:
        constraints = shape.spec.topology_spread_constraints or self.defaults
        return any(constraint.when_unsatisfiable == "DoNotSchedule" for constraint in constraints)

    def gains_from_arrivals(self, shape: Shape) -> bool:
        return True

    def filter(self, pod: Pod, cluster: Cluster) -> list[Rejection]:
        return [each for balance in self.balances(pod, cluster) for each in balance.rejections(cluster)]

    def coupling(self, shape: Shape, cluster: Cluster) -> Coupling:
        return Coupling.ZONE_SPREAD if hard_spread_keys(shape) == {ZONE} else Coupling.ANY

    def admits(self, pod: Pod, cluster: Cluster, room: Ints) -> Ints | None:
        balance, *others = self.balances(pod, cluster)
        if others or not balance.spread.grows or room[~balance.domains.counted].any():
            return None
        return balance.within_skew(room, cluster.nodes.rank)

    def filter_after(self, pod: Pod, cluster: Cluster, more: Ints) -> list[Rejection]:
        return [each for balance in self.balances(pod, cluster, more) for each in balance.rejections(cluster)]

    def gates(self, pod: Pod, cluster: Cluster) -> list[Gate]:
        return [balance.gate(cluster) for balance in self.balances(pod, cluster)]

    def trials(self, pod: Pod, cluster: Cluster) -> Callable[[int], Trial]:
        return partial(_SpreadTrial, self.balances(pod, cluster))

    def standing(self, pod: Pod, cluster: Cluster) -> Standing:
        balances = self.balances(pod, cluster)
        return Standing(tuple(each.spread.query for each in balances), [each.surplus(cluster) for each in balances])

    def score(self, pod: Pod, cluster: Cluster, rows: Rows, hosts_look_empty: bool = False) -> Ints | int | None:
        spreads, required_keys = _constraints(cluster, self, pod.shape, "ScheduleAnyway")
        return spread_scores(cluster, pod.shape, spreads, required_keys, rows, hosts_look_empty) if spreads else None

    def replica_scores(self, pod: Pod, cluster: Cluster) -> list[RelativeScore] | None:
        spreads, required_keys = _constraints(cluster, self, pod.shape, "ScheduleAnyway")
        if not all(all_labelled(cluster, key) for key in required_keys):
            return None
        return [kept_spread_scores(cluster, pod.shape, spreads, required_keys)] if spreads else []

    def score_rebuilt(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | int | None:
        return self.score(pod, cluster, rows, hosts_look_empty=True)

    def balances(self, pod: Pod, cluster: Cluster, more: Ints | None = None) -> list[Balance]:
        spreads, required_keys = _constraints(cluster, self, pod.shape, "DoNotSchedule")
        return [Balance(cluster, pod.shape, spread, required_keys, more) for spread in spreads]


@cached_on("Service", "ReplicaSet", "StatefulSet", "ReplicationController")
def _constraints(cluster: Cluster, plugin: PodTopologySpread, shape: Shape, when: str) -> _Constraints:
    spreads = own_constraints(shape)
    lenient = not spreads and plugin.system_defaults
    if not spreads and (selector := sibling_selector(cluster, shape)).requirements:
        spreads = [Spread.of(written, selector, shape) for written in plugin.defaults]
    spreads = [spread for spread in spreads if spread.written.when_unsatisfiable == when]
    return _Constraints(spreads, () if lenient else tuple(spread.written.topology_key for spread in spreads))
