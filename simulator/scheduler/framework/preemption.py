"""Choosing victims on a node, and a node among those with victims, as kube-scheduler does."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from simulator.cluster import Cluster
from simulator.cluster.budgets import budget_state, budgets_covering
from simulator.kube.pod import Pod
from simulator.kube.policy import PodDisruptionBudget
from simulator.scheduler.framework.outcomes import Preemption
from simulator.scheduler.framework.trial import NodeTrial, Trials

_NEVER_STARTED = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


def _started(pod: Pod) -> float:
    """Pods that the simulation placed started after all others, in the order they were made."""
    return pod.started.timestamp() if pod.started else _NEVER_STARTED + pod.serial


class Prey(NamedTuple):
    """The pods that a preemption may remove."""

    below: float
    """A priority."""
    only_in: frozenset[str] | None = None
    never_in: frozenset[str] = frozenset()

    def includes(self, pod: Pod) -> bool:
        shape = pod.shape
        is_exposed = shape.namespace not in self.never_in and (self.only_in is None or shape.namespace in self.only_in)
        return shape.priority < self.below and is_exposed


class VictimFinder:
    """For one pod's preemption."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._any_budget = cluster.count("PodDisruptionBudget") > 0
        self._allowed: dict[PodDisruptionBudget, int] = {}

    def allowed(self, budget: PodDisruptionBudget) -> int:
        if budget not in self._allowed:
            selects_all = not budget.selector.requirements  # which the scheduler reads as selecting none
            self._allowed[budget] = 2**31 if selects_all else budget_state(self._cluster, budget).allowed
        return self._allowed[budget]

    def violating(self, pods: list[Pod]) -> set[Pod]:
        """The pods that a budget would not cover if all of them went, in this order."""
        spent: dict[PodDisruptionBudget, int] = {}
        found: set[Pod] = set()
        for pod in pods if self._any_budget else ():
            for budget in budgets_covering(self._cluster, pod.shape) if pod.shape.labels else ():
                if pod.name not in budget.status.disrupted_pods:
                    spent[budget] = spent.get(budget, 0) + 1
                    if spent[budget] > self.allowed(budget):
                        found.add(pod)
        return found

    def among(self, prey: Prey, row: int, trials: Trials) -> tuple[Preemption | None, list[Pod]]:
        """A node's victims, and the pods that they were chosen from."""
        name = self._cluster.nodes.at(row).name
        candidates = by_importance(filter(prey.includes, self._cluster.pods_on(name)))
        return self._on_node(name, trials.on(row), candidates, self.violating(candidates)), candidates

    def _on_node(self, node: str, trial: NodeTrial, candidates: list[Pod], violating: set[Pod]) -> Preemption | None:
        """Take all candidates off, then put back as many as can stay. They come from `by_importance`."""
        for pod in candidates:
            trial.shift(pod, -1)
        if trial.first_failure():
            return None
        doomed = set()
        for pod in sorted(candidates, key=lambda pod: pod not in violating) if violating else candidates:
            trial.shift(pod, 1)
            if trial.first_failure():
                trial.shift(pod, -1)
                doomed.add(pod)
        victims = tuple(pod for pod in candidates if pod in doomed)
        return Preemption(node, victims, len(doomed & violating)) if victims else None


def by_importance(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: (-pod.shape.priority, _started(pod)))


def harm(option: Preemption) -> tuple[int, int, int, int, float, str]:
    """The scheduler takes the option for which this is least."""
    first = option.victims[0]
    weight = sum(victim.shape.priority + 2**31 for victim in option.victims)
    return option.budget_violations, first.priority, weight, len(option.victims), -_started(first), option.node
