"""Each node's victims, kept from one preemption to the next."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from simulator.cluster import Cluster, cached_on
from simulator.cluster.budgets import KINDS_READ, budgets_covering
from simulator.cluster.columns import Mask, Rows, alike_rows
from simulator.cluster.pod_index import NO_ROW
from simulator.kube.meta import KubeObject
from simulator.kube.pod import Pod
from simulator.kube.policy import PodDisruptionBudget
from simulator.kube.shape import Shape
from simulator.scheduler.framework.attempt import Attempt
from simulator.scheduler.framework.outcomes import Preemption
from simulator.scheduler.framework.preemption import Prey, VictimFinder, harm
from simulator.scheduler.framework.trial import Trials

_SITUATIONS_KEPT = 32


def preemptions(attempt: Attempt, prey: Prey, hopeful: Mask) -> list[Preemption]:
    """The ways to make room on these nodes. Unless an extender reviews them, some of the worse are left out."""
    if not hopeful.any():
        return []
    cluster = attempt.cluster
    options = _known_victims(cluster).options(prey, Trials(attempt), hopeful, only_best=not attempt.reviewers)
    return sorted(options, key=lambda each: cluster.nodes.row_of[each.node])


@cached_on()
def _known_victims(cluster: Cluster) -> _KnownVictims:
    cluster.keep_up(known := _KnownVictims(cluster))
    return known


class _KnownVictims:
    """A node's victims stay the same while it, its pods, their budgets and the filters' standing on it do."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._known = cluster, dict[Hashable, _InOneSituation]()
        cluster.watch("Node", self._node_changed)
        for kind in (*KINDS_READ, "DeviceClass"):  # a class decides which requests count
            cluster.watch(kind, lambda old, new: self._known.clear())

    def count(self, pod: Pod, row: int, by: int) -> None:
        for known in self._known.values():
            known.changed.add(pod.shape)
            if row != NO_ROW and row < len(known.is_known):
                known.is_known[row] = False

    def options(self, prey: Prey, trials: Trials, hopeful: Mask, only_best: bool) -> list[Preemption]:
        """With `only_best`, some that cannot be the least harmful are left out."""
        finder, standing, left = VictimFinder(self._cluster), trials.standing(), hopeful & ~trials.barred()
        afresh = np.flatnonzero(left & standing.unsure)
        options = [option for row in afresh.tolist() if (option := finder.among(prey, row, trials)[0])]
        left[afresh] = False
        for values, rows in alike_rows(left, standing.columns):
            known = self._in_situation((prey, standing.rules, values))
            options += known.options(prey, trials, finder, rows, only_best)
        return options

    def _in_situation(self, key: Hashable) -> _InOneSituation:
        known = self._known.pop(key, None)
        if known is None or len(known.is_known) != self._cluster.nodes.size:
            known = _InOneSituation(self._cluster)
        if len(self._known) == _SITUATIONS_KEPT:
            del self._known[next(iter(self._known))]
        self._known[key] = known
        return known

    def _node_changed(self, old: KubeObject | None, new: KubeObject | None) -> None:
        for known in self._known.values():
            if new and (row := self._cluster.nodes.row_of[new.name]) < len(known.is_known):
                known.is_known[row] = False


class _InOneSituation:
    def __init__(self, cluster: Cluster) -> None:
        nodes, self._cluster, self._most_pods = cluster.nodes, cluster, 0
        self.is_known, self._has_option, self._harms = nodes.mask(), nodes.mask(), np.zeros((5, nodes.size))
        self._options, self.changed = dict[int, Preemption](), set[Shape]()
        self._relying: dict[PodDisruptionBudget, tuple[int, set[int]]] = {}
        """What each budget allowed, and the rows whose victims rest on that."""

    def options(
        self, prey: Prey, trials: Trials, finder: VictimFinder, rows: Rows, only_best: bool
    ) -> list[Preemption]:
        self._check_budgets(finder)
        for row in rows[~self.is_known[rows]].tolist():
            self._work_out(row, prey, trials, finder)
        found = rows[self._has_option[rows]]
        for measure in (*self._harms, self._cluster.nodes.rank) if only_best and len(found) else ():
            found = found[(values := measure[found]) == values.min()]
        return [self._options[row] for row in found.tolist()]

    def _work_out(self, row: int, prey: Prey, trials: Trials, finder: VictimFinder) -> None:
        option, lower = finder.among(prey, row, trials)
        self.is_known[row], self._has_option[row] = True, option is not None
        if option:
            self._options[row], self._harms[:, row] = option, harm(option)[:-1]
        self._most_pods = max(self._most_pods, len(lower))
        for budget in {budget for each in lower for budget in budgets_covering(self._cluster, each.shape)}:
            self._relying.setdefault(budget, (finder.allowed(budget), set()))[1].add(row)

    def _check_budgets(self, finder: VictimFinder) -> None:
        for budget in {budget for shape in self.changed for budget in budgets_covering(self._cluster, shape)}:
            if budget in self._relying:
                allowed, rows = self._relying[budget]
                if min(allowed, self._most_pods) != min(now := finder.allowed(budget), self._most_pods):
                    self.is_known[list(rows)] = False
                self._relying[budget] = now, rows
        self.changed.clear()
