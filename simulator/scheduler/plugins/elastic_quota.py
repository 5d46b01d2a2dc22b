"""ElasticQuotas: what each namespace is promised, what it may borrow up to, and what it uses."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import msgspec

from simulator.cluster import Cluster, cached_on
from simulator.cluster.pod_index import NO_ROW
from simulator.kube.decode import convert
from simulator.kube.meta import Part
from simulator.kube.pod import Pod
from simulator.kube.quantity import CPU, MEMORY, STORAGE, Amounts, ResourceList, to_amounts
from simulator.scheduler.framework.outcomes import Failure

_ALWAYS_COUNTED = (CPU, MEMORY, STORAGE)


class _Spec(Part):
    min: ResourceList = msgspec.field(default_factory=ResourceList)
    max: ResourceList | None = None


class _Written(Part):
    spec: _Spec = msgspec.field(default_factory=_Spec)


@dataclass(frozen=True, slots=True)
class Quota:
    key: str
    min: Amounts
    max: Amounts
    """A resource that is not listed has no ceiling."""


@cached_on("ElasticQuota")
def quotas(cluster: Cluster) -> dict[str, Quota]:
    """By namespace, each of which has one at most."""
    found: dict[str, Quota] = {}
    for each in cluster.of_kind("ElasticQuota"):
        spec = convert(each.document(), _Written, f"ElasticQuota {each.key}").spec
        ceiling = {} if spec.max is None else dict.fromkeys(_ALWAYS_COUNTED, 0) | to_amounts(spec.max)
        found.setdefault(each.namespace, Quota(each.key, to_amounts(spec.min), ceiling))
    return found


class _Usage:
    def __init__(self, cluster: Cluster) -> None:
        self.of: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def count(self, pod: Pod, row: int, by: int) -> None:
        if row != NO_ROW:
            _add(self.of[pod.namespace], pod, by)


def _add(total: Counter[str], pod: Pod, by: int = 1) -> None:
    for resource, amount in pod.requests.items():
        total[resource] += by * amount


def is_borrowing(cluster: Cluster, namespace: str) -> bool:
    promised = quotas(cluster)[namespace].min
    return any(used > promised.get(resource, 0) for resource, used in cluster.index(_Usage).of[namespace].items())


class Ledger:
    """The two sums that one more pod must stay under. It also serves as the Trial of any node."""

    def __init__(self, pod: Pod, cluster: Cluster) -> None:
        self._quotas, usage = quotas(cluster), cluster.index(_Usage).of
        self._namespace, self.quota = pod.namespace, self._quotas[pod.namespace]
        self._resources = [*_ALWAYS_COUNTED, *sorted(pod.requests.keys() - _ALWAYS_COUNTED)]
        self._own, self._everyone, self._promised = usage[pod.namespace].copy(), Counter[str](), Counter[str]()
        for namespace, quota in self._quotas.items():
            self._everyone.update(usage[namespace])
            self._promised.update(quota.min)
        self._charge(pod, 1)
        for other in cluster.nominated.values():
            if other.key != pod.key and other.namespace in self._quotas:
                ours = other.namespace == pod.namespace
                if other.priority >= pod.priority if ours else not is_borrowing(cluster, other.namespace):
                    self._charge(other, 1)

    @property
    def within_min(self) -> bool:
        return all(self._own[resource] <= self.quota.min.get(resource, 0) for resource in self._resources)

    def excess(self) -> tuple[str, str, int] | None:
        """The reason, the resource, and by how much it is over."""
        for resource in self._resources:
            if resource in self.quota.max and (over := self._own[resource] - self.quota.max[resource]) > 0:
                return f"ElasticQuota {self.quota.key} would be over its max", resource, over
        for resource in self._resources:
            if (over := self._everyone[resource] - self._promised[resource]) > 0:
                return "ElasticQuotas together would be over the sum of their min", resource, over
        return None

    def standing(self) -> Hashable:
        """A trial puts back only pods that it took off, so it does not matter how far a sum is under its limit."""
        own = [
            (name, max(0, self._own[name] - most)) for name, most in self.quota.max.items() if name in self._resources
        ]
        together = [(name, max(0, self._everyone[name] - self._promised[name])) for name in self._resources]
        return self._namespace, frozenset(self._quotas), tuple(own), tuple(together)

    def shift(self, other: Pod, by: int) -> None:
        if other.node and other.namespace in self._quotas:  # nominated pods are counted from the start
            self._charge(other, by)

    def failures(self) -> Sequence[Failure]:
        excess = self.excess()
        return [Failure(excess[0])] if excess else ()

    def _charge(self, pod: Pod, by: int) -> None:
        _add(self._everyone, pod, by)
        if pod.namespace == self._namespace:
            _add(self._own, pod, by)
