"""Objects that set the rules for pods: budgets, quotas, limits and classes."""

from __future__ import annotations

from typing import Annotated

import msgspec
from msgspec import field

from simulator.kube.meta import ClusterObject, Count, Int32, KubeObject, Part
from simulator.kube.quantity import ResourceList
from simulator.kube.selectors import NOTHING, LabelSelector, Selector, compile_selector
from simulator.kube.taints import Toleration

CountOrPercent = Count | Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,9}%$")]


def resolve_count(value: int | str, total: int, *, round_up: bool) -> int:
    """A count, or a percentage of `total`."""
    if isinstance(value, int):
        return value
    hundredths = int(value[:-1]) * total
    return -(-hundredths // 100) if round_up else hundredths // 100


class Namespace(ClusterObject):
    pass


class BudgetSpec(Part):
    selector: LabelSelector | None = None
    min_available: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class BudgetStatus(Part):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    expected_pods: int = 0
    disrupted_pods: dict[str, str] = {}


class PodDisruptionBudget(KubeObject):
    spec: BudgetSpec = field(default_factory=BudgetSpec)
    status: BudgetStatus = field(default_factory=BudgetStatus)

    @property
    def selector(self) -> Selector:
        selector = compile_selector(self.spec.selector)
        return NOTHING if not selector.requirements and self.api_version == "policy/v1beta1" else selector


class PriorityClass(ClusterObject):
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class Overhead(Part):
    pod_fixed: ResourceList = field(default_factory=ResourceList)


class RuntimeScheduling(Part):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(ClusterObject):
    overhead: Overhead = field(default_factory=Overhead)
    scheduling: RuntimeScheduling = field(default_factory=RuntimeScheduling)


class Limit(Part):
    type: str = ""
    min: ResourceList = field(default_factory=ResourceList)
    max: ResourceList = field(default_factory=ResourceList)
    default: ResourceList = field(default_factory=ResourceList)
    default_request: ResourceList = field(default_factory=ResourceList)
    max_limit_request_ratio: ResourceList = field(default_factory=ResourceList)


class LimitRangeSpec(Part):
    limits: tuple[Limit, ...] = ()


class LimitRange(KubeObject):
    spec: LimitRangeSpec = field(default_factory=LimitRangeSpec)


class Scope(Part):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(Part):
    match_expressions: tuple[Scope, ...] = ()


class QuotaSpec(Part):
    hard: ResourceList = field(default_factory=ResourceList)
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = field(default_factory=ScopeSelector)


class QuotaStatus(Part):
    used: ResourceList = field(default_factory=ResourceList)


class ResourceQuota(KubeObject):
    spec: QuotaSpec = field(default_factory=QuotaSpec)
    status: QuotaStatus = field(default_factory=QuotaStatus)


class ServiceSpec(Part):
    selector: dict[str, str] = {}


class Service(KubeObject):
    spec: ServiceSpec = field(default_factory=ServiceSpec)
