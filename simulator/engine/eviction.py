"""The one way to take a pod off its node, with or without asking its disruption budget."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from simulator.cluster import Cluster
from simulator.cluster.budgets import budget_state, budgets_covering
from simulator.devices.holding import ledger_of, uses_devices
from simulator.engine.admission import TERMINATING_ON, Pods, keeps_terminating_pods
from simulator.engine.budget_reasons import BudgetSpent, BudgetWithoutScale, OverlappingBudgets
from simulator.engine.notes import Cause, Evicted, Way
from simulator.kube.pod import Pod
from simulator.kube.shape import Shape
from simulator.reasons import Reason


class Evictor:
    def __init__(self, cluster: Cluster, pods: Pods, replace_pod: Callable[[Pod, Way, bool], Pod | None]) -> None:
        """`replace_pod(pod, way, stuck)` is the pod's controller. A stuck pod stays terminating on a dead node."""
        self._cluster, self._pods, self._replace_pod = cluster, pods, replace_pod
        self._refusals, self._revision = dict[tuple[Shape, bool], Reason | None](), -1
        """By shape and readiness, at that revision of the cluster. A drain asks again for every pod that waits."""

    def refusal(self, pod: Pod) -> Reason | None:
        """The eviction API's decision: None if the pod may go now."""
        if pod.phase == "Pending" or not pod.active:
            return None
        if self._revision != self._cluster.revision:
            self._refusals, self._revision = {}, self._cluster.revision
        if (alike := (pod.shape, pod.ready)) not in self._refusals:
            self._refusals[alike] = self._ask_budgets(pod)
        return self._refusals[alike]

    def _ask_budgets(self, pod: Pod) -> Reason | None:
        if not (budgets := budgets_covering(self._cluster, pod.shape)):
            return None
        if len(budgets) > 1:
            return OverlappingBudgets(tuple(budgets))
        budget, state = budgets[0], budget_state(self._cluster, budgets[0])
        always = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        if state.allowed > 0 or (not pod.ready and (always or state.healthy >= state.desired > 0)):
            return None
        return BudgetSpent(budget, state, pod.ready) if state.expected > 0 else BudgetWithoutScale(budget, state)

    def evict(self, pod: Pod, cause: Cause, detail: str = "") -> Evicted | Reason:
        return self.refusal(pod) or self.remove(pod, cause, Way.EVICTED, detail)

    def evict_all(self, pods: Iterable[Pod], cause: Cause, way: Way = Way.EVICTED) -> tuple[list[Evicted], list[Pod]]:
        """All at one moment, as kubectl sends them. Returns what went, and the pods that their budgets hold for now."""
        evicted, refused = list[Evicted](), list[Pod]()
        for pod in filter(None, map(self._cluster.current, pods)):
            if way is Way.EVICTED and self.refusal(pod):
                refused.append(pod)
            else:
                evicted.append(self.remove(pod, cause, way))
        return evicted, refused

    def remove(self, pod: Pod, cause: Cause, way: Way, detail: str = "", by: str = "") -> Evicted:
        """Whatever its budget says. Its controller's replacement is left pending."""
        cluster = self._cluster
        self._pods.delete(pod, at_once=way is Way.FORCED)
        stuck = way is not Way.FORCED and not pod.finished and keeps_terminating_pods(cluster, pod.node)
        if stuck:
            cluster.set((TERMINATING_ON, pod.node), (*cluster.settings.get((TERMINATING_ON, pod.node), ()), pod))
            if uses_devices(cluster, pod.shape):
                ledger_of(cluster).keep_for(pod, partial(keeps_terminating_pods, cluster, pod.node))
        replacement = self._replace_pod(pod, way, stuck) if pod.active and pod.owner and not pod.is_mirror else None
        evicted = Evicted(pod, cause, replacement, way, detail, by)
        if pod.active:
            cluster.note(evicted)
        return evicted
