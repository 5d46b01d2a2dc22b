"""The eviction API's decision."""

from __future__ import annotations

from typing import NamedTuple

from simulator.cluster import Cluster
from simulator.cluster.budgets import BudgetState, budget_state, budgets_covering
from simulator.kube.pod import Pod
from simulator.kube.policy import PodDisruptionBudget


class Refusal(NamedTuple):
    reason: str
    fix: str


def eviction_refusal(cluster: Cluster, pod: Pod, states: dict[str, BudgetState] | None = None) -> Refusal | None:
    """None if the pod may be evicted now. `states` remembers budgets between calls while nothing changes."""
    if pod.phase == "Pending" or not pod.active:
        return None
    budgets = budgets_covering(cluster, pod.shape)
    if not budgets:
        return None
    if len(budgets) > 1:
        names = " and ".join(budget.key for budget in budgets)
        return Refusal(
            f"budgets {names} overlap, and the eviction API refuses a pod under more than one", "Keep only one of them."
        )
    budget, states = budgets[0], {} if states is None else states
    state = states.get(budget.key) or states.setdefault(budget.key, budget_state(cluster, budget))
    if not pod.ready:
        always = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        if always or state.healthy >= state.desired > 0:
            return None
    return None if state.allowed > 0 else _spent(budget, state, pod)


def _spent(budget: PodDisruptionBudget, state: BudgetState, pod: Pod) -> Refusal:
    reason = f"budget {budget.key} allows no disruption"
    if state.fault:
        return Refusal(f"{reason}: {state.fault}", "Give the budget a whole number as minAvailable.")
    if state.expected <= 0:
        return Refusal(
            f"{reason}: its pods have no controller to give a replica count",
            "Give the budget a whole number as minAvailable.",
        )
    reason += f": {state.healthy} of {state.expected} pods are ready and it requires {state.desired}"
    if state.desired >= state.expected:
        fix = (
            "Set maxUnavailable to 1."
            if budget.spec.max_unavailable is not None
            else "Add a replica, or lower minAvailable."
        )
        return Refusal(reason, fix)
    if not pod.ready:
        return Refusal(reason, "Set unhealthyPodEvictionPolicy to AlwaysAllow, since this pod is not ready anyway.")
    return Refusal(
        reason, "Make room for its pending pods, or repair those that are not ready; the budget recovers with them."
    )
