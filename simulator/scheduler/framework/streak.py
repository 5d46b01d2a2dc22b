"""Places replicas that follow one another in the queue where cycles would, by updating what each binding changes.

The nodes are sorted into cohorts, within which only their own scores tell them apart. So only the best of each cohort
is a candidate, and a binding moves one node to another cohort.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from itertools import compress

from simulator.cluster import Ints, Mask, Rows
from simulator.cluster.columns import alike_rows
from simulator.kube.pod import Pod
from simulator.scheduler.framework.arithmetic import (
    Requirements,
    gates_of,
    has_separate_hosts,
    requirements_of,
    usable_nodes,
)
from simulator.scheduler.framework.attempt import NO_ROWS, Attempt
from simulator.scheduler.framework.placer import Placer
from simulator.scheduler.framework.plugin import Coupling, SpreadsOverZones, ask
from simulator.scheduler.framework.replicas import Gate, OwnScore, Recheck, RelativeScore

# Beyond these, cycles are quicker.
_FEWEST_REPLICAS, _MOST_COHORTS = 4, 48
_TAKEN = -(2**62)


class _Cohort:
    """Nodes by their keys. Few ever come up, so those that it starts with are not sorted."""

    __slots__ = ("_keys", "_rows", "best", "size")

    def __init__(self, rows: Rows, keys: Ints) -> None:
        self._rows, self._keys, self.size = rows, keys, len(rows)
        self.best: list[tuple[int, int]] = []
        """A heap of negated keys with their rows, which holds the best node at least."""
        self._draw()

    def add(self, row: int, key: int) -> None:
        heapq.heappush(self.best, (-key, row))
        self.size += 1

    def take_best(self) -> int:
        _, row = heapq.heappop(self.best)
        self.size -= 1
        self._draw()
        return row

    def _draw(self) -> None:
        if self.size > len(self.best):
            position = self._keys.argmax()
            heapq.heappush(self.best, (-self._keys.item(position), self._rows.item(position)))
            self._keys[position] = _TAKEN


class Streak:
    """It holds only while its own bindings are all that changes."""

    def __init__(
        self,
        placer: Placer,
        rules: Requirements,
        gates: Sequence[Gate],
        rechecks: Sequence[Recheck],
        scores: Sequence[tuple[OwnScore | RelativeScore, int]],
    ) -> None:
        self._placer, self._cluster, nodes = placer, placer.cluster, placer.cluster.nodes
        self._gates, self._rechecks, self._is_one_per_host = gates, rechecks, rules.one_per_host
        self._is_over = False
        self._needs = [(nodes.allocatable(name).data, nodes.requested(name).data, n) for name, n in rules.needs.items()]
        # A point outweighs any difference in the order of names.
        own = [(each, weight * nodes.size) for each, weight in scores if isinstance(each, OwnScore)]
        self._relative = [(each, weight * nodes.size) for each, weight in scores if isinstance(each, RelativeScore)]
        self._changing = [(each.after_binding, weight) for each, weight in own if each.after_binding]
        self._lasting = sum((each.column * weight for each, weight in own if not each.after_binding), -nodes.rank)
        self._keys = sum((each.column * weight for each, weight in own if each.after_binding), self._lasting)
        self._counts = [gate.counts for gate in gates] + [one for each, _ in self._relative for one in each.counts]
        traits = [each.trait for each in self._counts] + [one for each, _ in self._relative for one in each.traits]
        self._traits = list({id(each): each for each in traits}.values())
        self._cohorts: dict[tuple[int, ...], _Cohort] = {}

    @classmethod
    def after(cls, placer: Placer, attempt: Attempt) -> Streak | None:
        """For the replicas of a pod that the cycle has just bound. None where they need the cycle too."""
        pod, cluster, profile = attempt.pod, attempt.cluster, placer.scheduler.profile_of(attempt.pod)
        if len(cluster.schedulable.get(pod.shape, ())) < _FEWEST_REPLICAS or not (profile and _is_plain(attempt)):
            return None
        plugins = profile.for_shape(pod.shape)
        rechecks = {each: found for each in plugins.filter if (found := ask(each, "replica_filter", pod, cluster))}
        spreaders = [each for each in plugins.pre_filter + plugins.filter if isinstance(each, SpreadsOverZones)]
        rules = requirements_of(placer.scheduler, pod, cluster, but_for=[*rechecks, *spreaders])
        foreseen = Coupling.ONE_PER_HOST if rules.one_per_host else Coupling.NONE
        if not plugins.alike_by_shape or rules.coupling is not foreseen:
            return None
        scores = []
        for plugin, weight in profile.scorers:
            if (found := ask(plugin, "replica_scores", pod, cluster)) is None:
                return None
            scores += [(each, weight) for each in found]
        streak = cls(placer, rules, gates_of(attempt), [*rechecks.values()], scores)
        usable, row = usable_nodes(attempt), cluster.nodes.row_of[attempt.node]
        usable[row] = streak._takes_another(row)
        return streak if streak._sort_into_cohorts(usable) else None

    def place(self, pod: Pod) -> bool:
        """False if no node fits, or the pod needs a cycle after all."""
        cohorts = [] if self._is_over else [*self._cohorts.values()]
        for gate in self._gates:
            cohorts = list(compress(cohorts, gate.admits([each.best[0][1] for each in cohorts])))
        if not cohorts:
            return False
        rows, costs, feasible = [], [], 0
        for each in cohorts:
            cost, row = each.best[0]
            rows.append(row)
            costs.append(cost)
            feasible += each.size
        for relative, weight in self._relative:
            for position, score in enumerate(relative.scores(rows, feasible)):
                costs[position] -= score * weight
        chosen = cohorts[costs.index(min(costs))]
        row = chosen.take_best()
        if not chosen.size:
            del self._cohorts[self._traits_of(row)]
        node = self._cluster.nodes.name_at(row)
        if not self._rechecks:  # then no plugin reserves or permits anything, so binding is all
            self._cluster.force_bind(pod, node)
        elif not self._placer.bind(Attempt(pod, self._cluster, node=node)):
            return False
        for counts in self._counts:
            counts.add(row)
        if self._takes_another(row):
            self._put_back(row)
        return True

    def _sort_into_cohorts(self, usable: Mask) -> bool:
        for traits, rows in alike_rows(usable, self._traits):
            if len(self._cohorts) == _MOST_COHORTS:
                return False
            self._cohorts[traits] = _Cohort(rows, self._keys.take(rows))
        return True

    def _put_back(self, row: int) -> None:
        key = self._lasting.item(row)
        for score, weight in self._changing:
            key += int(score(row)) * weight
        if (cohort := self._cohorts.get(traits := self._traits_of(row))) is None:
            cohort = self._cohorts[traits] = _Cohort(NO_ROWS, self._keys)
        cohort.add(row, key)

    def _traits_of(self, row: int) -> tuple[int, ...]:
        return tuple([column.item(row) for column in self._traits])

    def _takes_another(self, row: int) -> bool:
        for recheck in self._rechecks:
            if not (passes := recheck(row)):
                self._is_over = passes is None
                return False
        for sizes, requested, amount in self._needs:
            if sizes[row] - requested[row] < amount:
                return False
        return not self._is_one_per_host


def _is_plain(attempt: Attempt) -> bool:
    aborts = any(each.aborts for verdict in attempt.verdicts for each in verdict.rejections)
    return not (aborts or attempt.cluster.nominated or attempt.pod.nominated) and has_separate_hosts(attempt.cluster)
