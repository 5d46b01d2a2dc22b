from __future__ import annotations

import math
from collections.abc import Callable

from simulator.cluster import Cluster
from simulator.kube.kinds import missing
from simulator.kube.pod import Pod
from simulator.kube.quantity import describe_amount
from simulator.scheduler.framework.attempt import Attempt
from simulator.scheduler.framework.outcomes import Finding, NoPreemption, Preemption, Rejection
from simulator.scheduler.framework.plugin import Plugin, Standing, Trial
from simulator.scheduler.framework.preemption import Prey, harm
from simulator.scheduler.framework.victims import preemptions
from simulator.scheduler.plugins.default_preemption import NONE_ACCEPTED, ineligibility
from simulator.scheduler.plugins.elastic_quota import Ledger, is_borrowing, quotas
from simulator.unknowns import Caveat

_NO_QUOTAS = missing("ElasticQuota", "the snapshot does not cover ElasticQuotas, so CapacityScheduling enforced none")


class CapacityScheduling(Plugin):
    """Keeps namespaces within their ElasticQuota, and takes back by preemption what others have borrowed."""

    name = "CapacityScheduling"
    alike_by_shape = True

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Rejection | None:
        excess = Ledger(pod, cluster).excess() if pod.namespace in quotas(cluster) else None
        if excess is None:
            return None
        reason, resource, over = excess
        amount = f"{describe_amount(resource, over)} of {resource}"
        finding = Finding(f"{reason} by {amount}", f"raise the quota by {amount}", resource, over)
        return Rejection(cluster.nodes.present.copy(), reason, True, lambda row: finding)

    def trials(self, pod: Pod, cluster: Cluster) -> Callable[[int], Trial]:
        return lambda row: Ledger(pod, cluster)

    def standing(self, pod: Pod, cluster: Cluster) -> Standing:
        return Standing(Ledger(pod, cluster).standing())

    def post_filter(self, attempt: Attempt) -> Preemption | NoPreemption | str:
        pod, cluster, curable = attempt.pod, attempt.cluster, attempt.preemptable()
        if refusal := ineligibility(attempt, curable):
            return NoPreemption(f"preemption: {refusal}", keeps_nomination=True)
        if not (options := preemptions(attempt, _prey(pod, cluster), curable)):
            return "preemption: no node has enough pods that the ElasticQuotas let this one displace."
        return min(attempt.reviewed(options), key=harm, default=NONE_ACCEPTED)

    def not_modelled(self, pod: Pod, cluster: Cluster) -> Caveat | None:
        return None if cluster.knows("ElasticQuota") else _NO_QUOTAS


def _prey(pod: Pod, cluster: Cluster) -> Prey:
    limited = frozenset(quotas(cluster))
    if pod.namespace not in limited:
        return Prey(pod.priority, never_in=limited)
    if Ledger(pod, cluster).within_min:
        return Prey(math.inf, frozenset(each for each in limited - {pod.namespace} if is_borrowing(cluster, each)))
    return Prey(pod.priority, frozenset([pod.namespace]))
